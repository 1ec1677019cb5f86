// The memory through which the GPUs of a communicator's ranks hand each other messages directly.
//
// No host takes part, so nothing can be matched: a message goes to the link of its peer and tag.
// That is why a program must ask for this, and promise that both ends are enqueued alike.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/async/task.hpp"
#include "base/immovable.hpp"
#include "btl/device_ipc.hpp"
#include "datatype/buffer.hpp"
#include "datatype/op/reducer.hpp"
#include "gpu/pending_stream_wait.hpp"
#include "mpi/comm/communicator.hpp"
#include "mpi/object/info.hpp"
#include "mpi/p2p/point_to_point.hpp"
#include "mpi/stream/handover_kernel.hpp"

namespace weft::stream {

// What a stream's info asks for.
struct DirectTerms {
  static DirectTerms from(const mpi::Info& info);

  bool operator==(const DirectTerms&) const = default;

  std::size_t limit = 0;  // The size of the largest direct message; zero for none at all.
  std::size_t tags = 0;
};

class Links : base::Immovable {
 public:
  // Collective. Null on every rank unless all can map each other's GPU memory. Throws on every rank
  // if their terms differ. `context` is null if the terms are empty.
  static base::Task<std::shared_ptr<Links>> connect(mpi::Communicator& communicator,
                                                    DirectTerms terms, gpu::Context* context);

  Links(DirectTerms terms, int rank, int size, gpu::Context& context);

  // Both ends come to the same answer, since they have promised the same size. Throws for a
  // wildcard, which might stand for a direct message.
  bool carries(const mpi::MessageArgs& transfer) const;
  bool carries(const datatype::Reducer& reducer, std::size_t bytes) const;

  // Throws unless the buffer suits a direct call. A link carries one request at a time each way.
  Handover claim(const mpi::MessageArgs& transfer, bool sending);
  void release(const Handover& handover, bool sending);

  // The two halves of an allreduce: a message to each rank, and their reduction.
  std::vector<Handover> to_all(const datatype::Buffer& input) const;
  Fold fold_into(const datatype::Buffer& result, const datatype::Reducer& reducer) const;

  // An empty batch for handovers on these links.
  Handovers batch(bool sending) const;

 private:
  base::Task<> allocate();
  void check(const datatype::Buffer& buffer) const;
  Handover handover(const datatype::Buffer& buffer, int peer, std::size_t tag, bool sending) const;
  std::size_t link_count() const { return memory_.size() * (terms_.tags + 1); }
  std::size_t slots_offset() const;
  std::size_t total_bytes() const;
  std::vector<bool>::reference is_claimed(const Handover& handover, bool sending);

  // Only the peers can release a direct wait, and they may need our progress first.
  std::optional<gpu::PendingStreamWait> pending_wait_;

  DirectTerms terms_;
  std::size_t slot_bytes_;
  int rank_;
  gpu::Context& context_;
  bool between_gpus_ = false;

  // Each rank's holds a LinkEnd for each peer and tag, a count of blocks, and then the slots. One
  // tag past the program's last serves reductions.
  std::vector<btl::IpcMapping> memory_;
  std::vector<bool> claimed_;
};

}  // namespace weft::stream
