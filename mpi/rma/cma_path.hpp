// The path to host memory that a target on this node allocated itself: cross-memory attach (CMA),
// which needs nothing of the target. A target that is waiting in MPI makes small accesses itself,
// which saves the system calls, and half of large ones.
#pragma once

#include <cstddef>

#include "base/backoff.hpp"
#include "base/bytes.hpp"
#include "base/os/cma.hpp"
#include "mpi/comm/communicator.hpp"
#include "mpi/rma/accumulate.hpp"
#include "mpi/rma/control.hpp"
#include "pml/progress/progress.hpp"

namespace weft::rma {

// Operands are host spans, and `target_buffer` is in the target's address space. Each call returns
// how many leading bytes it has finished: all, unless the OS refuses some pages.
class CmaPath {
 public:
  CmaPath(mpi::Communicator& communicator, const base::CmaPeer& memory, Control& control);

  std::size_t put(base::Bytes from, base::MutableBytes target_buffer);
  std::size_t get(base::MutableBytes to, base::MutableBytes target_buffer);
  std::size_t accumulate(const Accumulate& accumulate, const Operands& operands,
                         base::MutableBytes target_buffer);

 private:
  class PendingAssist;

  std::size_t transfer(const Accumulate& accumulate, const Operands& operands,
                       base::MutableBytes target_buffer);
  bool transfer_step(const Accumulate& accumulate, const Operands& operands,
                     base::MutableBytes target_buffer);
  std::size_t accumulate_step(const Accumulate& accumulate, const Operands& operands,
                              base::MutableBytes target_buffer);
  bool try_inline_assist(const Accumulate& accumulate, const Operands& operands,
                         base::MutableBytes target_buffer);

  bool copy(const Operands& operands, base::MutableBytes target_buffer) const;
  void write_back(const Accumulate& accumulate, const Operands& operands, base::MutableBytes image,
                  base::MutableBytes target_buffer) const;

  std::size_t own_part_of(std::size_t bytes, std::size_t unit);

  pml::Progress& progress_;
  int own_rank_;
  std::size_t split_limit_;
  const base::CmaPeer& memory_;
  Control& control_;
  base::Backoff<127> assist_backoff_;  // Backs off while the target takes no requests.
};

}  // namespace weft::rma
