// The paths to one target other than a plain load or store, and the choice among them.
//
//   mapped     the memory is in this process: its own, a shared segment, or an IPC mapping
//   CMA        cross-memory attach, for host memory that a rank of this node allocated itself
//   RDMA       the NIC, for host memory on another node
//   messages   anything
//
// MPI orders only accumulates. An accumulate never takes a direct path while messages carry work
// that the target may not have done, nor goes by message before the direct accumulates have ended.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>

#include "base/async/semaphore.hpp"
#include "base/list.hpp"
#include "base/rate_limiter.hpp"
#include "mpi/comm/communicator.hpp"
#include "mpi/rma/cma_path.hpp"
#include "mpi/rma/local_regions.hpp"
#include "mpi/rma/message_path.hpp"
#include "mpi/rma/pending_operations.hpp"
#include "mpi/rma/window_info.hpp"

namespace weft::rma {

enum class Direction { put, get };

// `target_buffer` is in the target's address space, and is not empty. Calls may make progress. The
// window lists the Paths that may not be quiet.
class Paths : public base::Link {
 public:
  Paths(mpi::Communicator& communicator, const WindowInfo& window_info,
        const LocalRegions& local_regions, int rank);

  // In a passive epoch the target may be computing, and so be slow to answer a message.
  void transfer(Direction direction, Buffer local, Buffer target_buffer, bool passive,
                Request request);
  void accumulate(const Accumulate& accumulate, Operands operands, Buffer target_buffer,
                  bool passive, Request request);

  MessagePath& messages() { return messages_; }

  // Whether an accumulate can be applied at once without overtaking another.
  bool accumulates_are_done() const { return accumulate_order_.available(); }

  // To complete everything at the target: start_flush, wait, take_failure. Without start_flush,
  // everything completes only at the origin.
  void start_flush();
  void wait();
  base::FirstError take_failure();

  // Completes, at the target, all that did not go by message. start_rdma_flush only begins that.
  void start_rdma_flush();
  void finish_direct_work();

  // Whether a flush would have nothing to do.
  bool is_quiet();

 private:
  struct DeviceMapping {
    btl::IpcMapping ipc_mapping;  // Null until it succeeds.
    base::RateLimiter retry_limiter;
  };

  std::optional<Buffer> mapped(const Buffer& target_buffer, gpu::Context* wanted);
  std::byte* device_mapping(gpu::Context& context);

  bool suits_cma(const Buffer& target_buffer, bool passive);

  btl::RemoteRegion* rdma_region();
  void accumulate_with_atomics(const Accumulate& accumulate, const Operands& operands,
                               const Buffer& target_buffer, Request request);

  base::Task<> in_order(base::Task<> accumulate);

  runtime::Engine& engine_;
  pml::Progress& progress_;
  const WindowInfo& window_info_;
  const LocalRegions& local_regions_;
  int rank_;
  bool is_self_;
  boot::Peer peer_;
  const Target& target_;

  std::map<gpu::Context*, DeviceMapping> device_mappings_;
  std::optional<CmaPath> cma_path_;
  int prompt_small_accesses_ = 0;  // Since the last flush.
  std::optional<std::unique_ptr<btl::RemoteRegion>> rdma_region_;
  bool has_unflushed_rdma_ = false;

  base::Semaphore accumulate_order_{1};
  PendingOperations direct_;
  MessagePath messages_;
};

}  // namespace weft::rma
