// Enqueued sends and receives. Unless direct, they are ordinary messages, and match ordinary calls.
#pragma once

#include <mpi.h>

#include <memory>
#include <span>

#include "mpi/p2p/point_to_point.hpp"
#include "mpi/p2p/request.hpp"
#include "mpi/stream/operation.hpp"
#include "mpi/stream/queue.hpp"

namespace weft::stream {

// The program completes it with wait_for(), or else as any other request.
class EnqueuedRequest final : public mpi::Request {
 public:
  static std::unique_ptr<EnqueuedRequest> send(mpi::Communicator& communicator,
                                               const mpi::MessageArgs& transfer);
  static std::unique_ptr<EnqueuedRequest> receive(mpi::Communicator& communicator,
                                                  const mpi::MessageArgs& transfer);

  // Enqueues one wait for all. Each has a status to be written when it ends, or MPI_STATUS_IGNORE.
  struct Awaited {
    EnqueuedRequest* request;
    MPI_Status* status;
  };
  static void wait_for(std::span<const Awaited> all);

  EnqueuedRequest(const std::shared_ptr<Queue>& queue, SharedOperation operation);

  // Throws if only a wait can finish the transfer.
  void check_may_be_freed() const;

  void report(MPI_Status* status) override;
  hang::WaitDescription wait_description() const override { return {operation_->call}; }

 private:
  void begin() override;
  std::shared_ptr<Queue> queue() const;

  std::weak_ptr<Queue> queue_;
  SharedOperation operation_;

  // What an ordinary wait finds if the operation is direct, or in a graph.
  pml::Request refusal_;
};

}  // namespace weft::stream
