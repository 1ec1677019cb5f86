// Keys with values, both text, in the order in which the keys were first set.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::runtime {

class Info {
 public:
  struct Entry {
    std::string key;
    std::string value;
  };

  static constexpr std::size_t longest_value = MPI_MAX_INFO_VAL;

  // All three throw for a key that is empty or too long, and this one for a value that is too long.
  void set(std::string_view key, std::string_view value);

  // Throws MPI_ERR_INFO_NOKEY if the key is not there.
  void erase(std::string_view key);

  // The view lasts until the next change.
  std::optional<std::string_view> find(std::string_view key) const;

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

}  // namespace weft::runtime
