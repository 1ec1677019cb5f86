#include "mpi/stream/messages.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "mpi/object/status.hpp"
#include "mpi/p2p/wait_description.hpp"
#include "mpi/stream/streams.hpp"

namespace weft::stream {
namespace {

base::Task<> receive_on_host(pml::Context& context, mpi::MessageArgs transfer,
                             pml::Status& status) {
  pml::Receive receive;
  context.start_receive(receive, transfer.data, transfer.peer, transfer.tag);
  co_await receive.settled();
  status = receive.status;
  receive.throw_if_failed();
}

bool has_peer(const Operation& operation) {
  return operation.work || operation.direct;
}

bool needs_wait(const Operation& operation) {
  return has_peer(operation) && !operation.is_awaited_on_host;
}

// Otherwise it has no one end that the host could see.
bool suits_ordinary_wait(const Operation& operation) {
  return !has_peer(operation) || !(operation.direct || operation.script.lock()->is_for_graph());
}

// Returns whether the transfer is one for a link.
bool make_direct(Operation& operation, const mpi::MessageArgs& transfer, bool sending) {
  const std::shared_ptr<Links>& links = Binding::of(*operation.communicator).links();
  if (!links || !links->carries(transfer)) {
    return false;
  }
  operation.direct.emplace(links, transfer, sending);
  operation.outcome.status = {transfer.peer, transfer.tag, transfer.data.bytes};
  return true;
}

}  // namespace

std::unique_ptr<EnqueuedRequest> EnqueuedRequest::send(mpi::Communicator& communicator,
                                                       const mpi::MessageArgs& transfer) {
  const std::shared_ptr<Queue> queue = Binding::of(communicator).queue();
  const SharedOperation operation = queue->new_operation(communicator);
  if (transfer.peer != MPI_PROC_NULL && !make_direct(*operation, transfer, true)) {
    const StandIn data = operation->stand_in_for(transfer.data);
    operation->reads(data);
    operation->describe = [transfer](mpi::Communicator& on) {
      return mpi::describe_send_wait(on, transfer);
    };
    operation->work = [&context = communicator.context(), on_host = data.on_host,
                       to = transfer.peer, tag = transfer.tag](pml::Status& /*status*/) {
      return context.send(on_host, to, tag);
    };
  }
  return std::make_unique<EnqueuedRequest>(queue, operation);
}

std::unique_ptr<EnqueuedRequest> EnqueuedRequest::receive(mpi::Communicator& communicator,
                                                          const mpi::MessageArgs& transfer) {
  const std::shared_ptr<Queue> queue = Binding::of(communicator).queue();
  const SharedOperation operation = queue->new_operation(communicator);
  if (transfer.peer != MPI_PROC_NULL && !make_direct(*operation, transfer, false)) {
    const StandIn buffer = operation->stand_in_for(transfer.data);
    operation->receives(buffer);
    operation->describe = [from = transfer.peer, tag = transfer.tag](mpi::Communicator& on) {
      return mpi::describe_receive_wait(on, from, tag);
    };
    operation->may_start_early = transfer.data.device != nullptr;
    operation->work = [&context = communicator.context(),
                       on_host = mpi::MessageArgs{buffer.on_host, transfer.peer, transfer.tag}](
                          pml::Status& status) {
      return receive_on_host(context, on_host, status);
    };
  }
  return std::make_unique<EnqueuedRequest>(queue, operation);
}

void EnqueuedRequest::wait_for(std::span<const Awaited> all) {
  std::shared_ptr<Queue> queue;
  std::vector<SharedOperation> operations;
  for (const auto& [request, status] : all) {
    if (std::ranges::count(all, request, &Awaited::request) > 1) {
      base::fail(MPI_ERR_REQUEST, "the array holds the same request twice");
    }
    if (needs_wait(*request->operation_)) {
      queue = request->queue();
      operations.push_back(request->operation_);
    }
  }
  if (queue) {
    queue->check_may_wait_for(operations);
  }
  for (const auto& [request, status] : all) {
    request->operation_->status = status;
    if (!needs_wait(*request->operation_) || request->operation_->direct) {
      mpi::write_empty_status(status);
      mpi::write_status(status, request->operation_->outcome.status);
    }
  }
  if (queue) {
    queue->wait(operations);
  }
}

EnqueuedRequest::EnqueuedRequest(const std::shared_ptr<Queue>& queue, SharedOperation operation)
    : Request{suits_ordinary_wait(*operation) ? &operation->outcome : &refusal_,
              operation->communicator.get()},
      queue_{queue},
      operation_{std::move(operation)} {}

void EnqueuedRequest::check_may_be_freed() const {
  if (needs_wait(*operation_) && (operation_->direct || !operation_->uploads.empty())) {
    const base::Error error{MPI_ERR_REQUEST,
                            "an enqueued request that is direct, or receives into GPU memory, "
                            "cannot be freed; give it to MPIX_Wait_enqueue, which finishes it"};
    throw mpi::RequestError{error, communicator()};
  }
}

void EnqueuedRequest::report(MPI_Status* status) {
  if (!refusal_.done() && needs_wait(*operation_)) {
    try {
      queue()->wait_on_host(operation_);
    } catch (const base::Error& error) {
      operation_->outcome.set_error(error);
    }
  }
  Request::report(status);
}

void EnqueuedRequest::begin() {
  if (!has_peer(*operation_)) {
    operation_->outcome.status = mpi::proc_null_status;
    operation_->outcome.finish();
    return;
  }
  queue()->start(operation_);
  if (!suits_ordinary_wait(*operation_)) {
    refusal_.fail({MPI_ERR_REQUEST,
                   "a request that is direct, or captured in a graph, can only be given to "
                   "MPIX_Wait_enqueue or MPIX_Waitall_enqueue"});
  }
}

std::shared_ptr<Queue> EnqueuedRequest::queue() const {
  std::shared_ptr<Queue> queue = queue_.lock();
  if (!queue) {
    base::fail(MPI_ERR_REQUEST, "the request's stream has been freed");
  }
  return queue;
}

}  // namespace weft::stream
