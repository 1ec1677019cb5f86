// The locks and counters that coordinate all accesses to one rank's part of a window.
//
// They lie in memory that the ranks of a node share, and start as zeros. A rank of the same node
// uses them itself, and the owner's TargetHandler does so for the others. So every path takes the
// same locks, and any mix of paths is safe.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/bytes.hpp"
#include "base/cpu.hpp"
#include "mpi/rma/assist_slot.hpp"
#include "mpi/rma/epoch_lock.hpp"
#include "mpi/rma/spin_lock.hpp"

namespace weft::rma {

// Some of the host memory that is attached to a dynamic window. An access that lies in none of it
// goes to the owner's TargetHandler, which knows the rest. Use it under the spin lock.
class AttachedRegions {
 public:
  // Does nothing if the table is full.
  void add(base::Bytes region);
  void remove(const std::byte* start);
  bool covers(base::Bytes access) const;

 private:
  struct Region {
    std::uintptr_t start;
    std::size_t bytes;
  };

  std::size_t count_;
  std::array<Region, 63> regions_;
};

struct Control {
  alignas(base::false_sharing_range) SpinLock spin_lock;
  alignas(base::false_sharing_range) EpochLock epoch_lock;

  // How many calls of MPI_Win_complete have named the owner, ever.
  std::atomic<std::uint64_t> completions;

  alignas(base::false_sharing_range) AttachedRegions attached;

  AssistSlot assist_slot;
};

}  // namespace weft::rma
