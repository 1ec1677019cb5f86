// The info keys that a communicator understands, and the kinds of memory that calls accept.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "mpi/object/info.hpp"

namespace weft::mpi {

inline constexpr std::string_view memory_kinds_key = "mpi_memory_alloc_kinds";

// The value of that key: the supported kinds among those `requested`, spelt as they were there, and
// then every other kind that Weft supports. All are always on, so a request changes nothing else.
std::string supported_memory_kinds(bool cuda, std::string_view requested = {});

// A communicator's assertions. Weft is correct whether or not they hold, and only reports them.
class Hints {
 public:
  // Takes the keys that it knows and whose values it supports, and ignores the others.
  void update(const Info& given, std::string_view memory_kinds);

  // Every hint, those at their defaults too, as MPI_Comm_get_info returns them.
  Info report(std::string_view memory_kinds) const;

 private:
  Info given_;
};

}  // namespace weft::mpi
