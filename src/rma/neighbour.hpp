// The path to host memory that a rank of this node allocated itself: cross-memory attach, which
// needs nothing of that rank. If it happens to be waiting in MPI, it makes a small access itself,
// which saves the system calls, and half of a large one.
#pragma once

#include <cstddef>

#include "base/bytes.hpp"
#include "btl_shm/peer_memory.hpp"
#include "pml/progress.hpp"
#include "rma/control.hpp"
#include "rma/update.hpp"
#include "runtime/communicator.hpp"

namespace weft::rma {

// Operands are host spans, and a place is in the target's address space. Each call returns how much
// of the front of the place it has finished: all, unless the kernel refuses some pages.
class Neighbour {
 public:
  Neighbour(runtime::Communicator& communicator, const btl_shm::PeerMemory& memory,
            Control& control);

  std::size_t put(base::Bytes from, base::MutableBytes place);
  std::size_t get(base::MutableBytes to, base::MutableBytes place);
  std::size_t update(const Update& update, const Operands& operands, base::MutableBytes place);

 private:
  class Plea;

  std::size_t transfer(const Update& update, const Operands& operands, base::MutableBytes place);
  bool transfer_step(const Update& update, const Operands& operands, base::MutableBytes place);
  std::size_t update_step(const Update& update, const Operands& operands, base::MutableBytes place);
  bool hand_over(const Update& update, const Operands& operands, base::MutableBytes place);

  bool copy(const Operands& operands, base::MutableBytes place) const;
  void write_back(const Update& update, const Operands& operands, base::MutableBytes image,
                  base::MutableBytes place) const;

  std::size_t own_part_of(std::size_t bytes, std::size_t unit);
  bool is_worth_asking();
  void note_answer(bool came);

  pml::Progress& progress_;
  int own_rank_;
  std::size_t split_limit_;
  const btl_shm::PeerMemory& memory_;
  Control& control_;

  // A target that has not come to its hatch is left alone for twice as many accesses each time.
  int accesses_to_skip_ = 0;
  int next_skip_ = 1;
};

}  // namespace weft::rma
