// The ways to one target other than a plain load or store, and the choice among them.
//
//   mapped     the memory is in this process: its own, a shared segment, or an IPC mapping
//   neighbour  cross-memory attach, for host memory that a rank of this node allocated itself
//   RDMA       the network card, for host memory on another node
//   messages   anything
//
// MPI orders only the updates. One never takes a direct path while messages carry work that the
// target may not have done, nor goes by message before the direct ones have ended.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>

#include "base/list.hpp"
#include "base/retry.hpp"
#include "base/semaphore.hpp"
#include "rma/backlog.hpp"
#include "rma/exposure.hpp"
#include "rma/message_path.hpp"
#include "rma/neighbour.hpp"
#include "rma/target.hpp"
#include "runtime/communicator.hpp"

namespace weft::rma {

enum class Direction { put, get };

// A place is a Buffer in the target's address space, and is not empty. Calls may make progress.
// The window lists those that may not be quiet.
class Paths : public base::Link {
 public:
  Paths(runtime::Communicator& communicator, const Territory& territory, const Exposure& exposure,
        int rank);

  // In a passive epoch the target may be computing, and so be slow to answer a message.
  void transfer(Direction direction, Buffer local, Buffer place, bool passive, Request request);
  void update(const Update& update, Operands operands, Buffer place, bool passive, Request request);

  MessagePath& messages() { return messages_; }

  // Whether an update can be applied at once without overtaking another.
  bool updates_are_done() const { return update_line_.available(); }

  // To complete everything at the target: start_flush, wait, take_failure. Without the first, to
  // complete it only here.
  void start_flush();
  void wait();
  base::Failure take_failure();

  // Completes, at the target, all that did not go by message. The first only gives that a start.
  void start_rdma_flush();
  void finish_direct_work();

  // Whether a flush would have nothing to do.
  bool is_quiet();

 private:
  struct DeviceMapping {
    btl::Attachment attachment;  // Null until it succeeds.
    base::Retry retry;
  };

  std::optional<Buffer> mapped(const Buffer& place, gpu::Context* wanted);
  std::byte* device_mapping(gpu::Context& context);

  bool suits_neighbour(const Buffer& place, bool passive);

  btl::RemoteRegion* rdma_region();
  void update_with_atomics(const Update& update, const Operands& operands, const Buffer& place,
                           Request request);

  base::Task<> in_turn(base::Task<> update);

  runtime::Engine& engine_;
  pml::Progress& progress_;
  const Territory& territory_;
  const Exposure& exposure_;
  int rank_;
  bool is_self_;
  boot::Peer peer_;
  const Target& target_;

  std::map<gpu::Context*, DeviceMapping> device_mappings_;
  std::optional<Neighbour> neighbour_;
  int prompt_small_accesses_ = 0;  // Since the last flush.
  std::optional<std::unique_ptr<btl::RemoteRegion>> rdma_region_;
  bool has_unflushed_rdma_ = false;

  base::Semaphore update_line_{1};
  Backlog direct_;
  MessagePath messages_;
};

}  // namespace weft::rma
