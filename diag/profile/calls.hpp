// The MPI functions that can be measured, by number.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace weft::profile {

// A position in call_names(). A large-count twin has the number of its classic form.
enum class Call : std::uint16_t {};

std::span<const char* const> call_names();

inline const char* name_of(Call call) {
  return call_names()[static_cast<std::size_t>(call)];
}

}  // namespace weft::profile
