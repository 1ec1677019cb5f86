// The info keys that a window understands.
#pragma once

#include <cstddef>
#include <string_view>

#include "mpi/comm/hints.hpp"
#include "mpi/object/info.hpp"

namespace weft::rma {

class Hints {
 public:
  // Takes the keys that it knows and whose values it supports, and ignores the others.
  Hints(const mpi::Info& given, std::string_view memory_kinds);

  // The same, but for those that only a window's creation can honour.
  void update(const mpi::Info& given);

  // Every hint, those at their defaults too, as MPI_Win_get_info returns them.
  const mpi::Info& report() const { return values_; }

  bool allows_gaps() const { return values_.find("alloc_shared_noncontig") == "true"; }
  bool asks_for_network_atomics() const { return values_.find("acc_single_intrinsic") == "true"; }

  // Of allocated memory; 1 if none was asked for.
  std::size_t alignment() const;

 private:
  void take(const mpi::Info& given, bool at_creation);

  mpi::Info values_;
};

}  // namespace weft::rma
