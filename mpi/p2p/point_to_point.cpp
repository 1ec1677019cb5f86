#include "mpi/p2p/point_to_point.hpp"

#include "datatype/copy/copy.hpp"
#include "datatype/copy/scratch.hpp"
#include "gpu/context.hpp"
#include "mpi/p2p/wait_description.hpp"
#include "runtime/engine.hpp"

namespace weft::mpi {
namespace {

void finish_with(pml::Request& request, const pml::Status& status) {
  request.reset();
  request.status = status;
  request.finish();
}

void start_receive(Communicator& communicator, pml::Receive& request, const MessageArgs& args) {
  if (args.peer == MPI_PROC_NULL) {
    finish_with(request, proc_null_status);
  } else {
    communicator.context().start_receive(request, args.data, args.peer, args.tag);
  }
}

// Another thread may free the communicator while this one waits.
template <class Condition, class Describe>
void wait_on(Communicator& communicator, Condition condition, Describe describe) {
  const base::Ref keep_alive{communicator};
  communicator.engine().progress().wait_until(condition, [&] { return std::vector{describe()}; });
}

// What has arrived is looked at first, and what one round of progress brings after that.
template <class TryProbe>
auto run_probe(Communicator& communicator, pml::Rank from, pml::Tag tag, ProbeMode probe_mode,
               TryProbe try_probe) {
  const base::Ref keep_alive{communicator};
  auto found = try_probe();
  if (!found && probe_mode == ProbeMode::blocking) {
    wait_on(
        communicator, [&] { return static_cast<bool>(found = try_probe()); },
        [&] { return describe_receive_wait(communicator, from, tag); });
  } else if (!found) {
    communicator.engine().progress().poll();
    found = try_probe();
  }
  return found;
}

}  // namespace

void start_send(Communicator& communicator, pml::Send& request, const MessageArgs& args,
                pml::SendMode mode) {
  if (args.peer == MPI_PROC_NULL) {
    finish_with(request, {});
  } else {
    communicator.context().start_send(request, args.data, args.peer, args.tag, mode);
  }
}

void send(Communicator& communicator, const MessageArgs& args, pml::SendMode mode) {
  pml::Send request;
  start_send(communicator, request, args, mode);
  wait_on(
      communicator, [&] { return request.done(); },
      [&] { return describe_send_wait(communicator, args); });
  request.throw_if_failed();
}

void receive(Communicator& communicator, const MessageArgs& args, MPI_Status* status) {
  pml::Receive request;
  start_receive(communicator, request, args);
  wait_on(
      communicator, [&] { return request.done(); },
      [&] { return describe_receive_wait(communicator, args.peer, args.tag); });
  write_status(status, request.status);
  request.throw_if_failed();
}

void exchange(Communicator& communicator, const MessageArgs& outgoing, const MessageArgs& incoming,
              MPI_Status* status) {
  pml::Send sending;
  pml::Receive receiving;
  start_send(communicator, sending, outgoing);
  start_receive(communicator, receiving, incoming);
  wait_on(
      communicator, [&] { return sending.done() && receiving.done(); },
      [&] {
        return receiving.done() ? describe_send_wait(communicator, outgoing)
                                : describe_receive_wait(communicator, incoming.peer, incoming.tag);
      });
  write_status(status, receiving.status);
  receiving.throw_if_failed();
  sending.throw_if_failed();
}

std::optional<pml::Status> probe(Communicator& communicator, pml::Rank from, pml::Tag tag,
                                 ProbeMode probe_mode) {
  if (from == MPI_PROC_NULL) {
    return proc_null_status;
  }
  return run_probe(communicator, from, tag, probe_mode,
                   [&] { return communicator.context().probe(from, tag); });
}

std::unique_ptr<MatchedMessage> matched_probe(Communicator& communicator, pml::Rank from,
                                              pml::Tag tag, ProbeMode probe_mode) {
  auto matched = std::make_unique<MatchedMessage>();
  matched->communicator = base::Ref{communicator};
  matched->message = run_probe(communicator, from, tag, probe_mode,
                               [&] { return communicator.context().matched_probe(from, tag); });
  return matched->message ? std::move(matched) : nullptr;
}

void wait_for_default_stream_if_asked(const runtime::Engine& engine, const datatype::Buffer& data) {
  if (data.device != nullptr && engine.settings().gpu_wait_default_stream) {
    data.device->wait_for_default_stream();
  }
}

hang::WaitDescription SendRequest::wait_description() const {
  return describe_send_wait(*communicator(), args_);
}

void SendRequest::begin() {
  if (persistent()) {
    wait_for_default_stream_if_asked(communicator()->engine(), args_.data);
  }
  start_send(*communicator(), send_, args_, mode_);
}

hang::WaitDescription ReceiveRequest::wait_description() const {
  return describe_receive_wait(*communicator(), args_.peer, args_.tag);
}

void ReceiveRequest::begin() {
  if (persistent()) {
    wait_for_default_stream_if_asked(communicator()->engine(), args_.data);
  }
  start_receive(*communicator(), receive_, args_);
}

void MatchedReceiveRequest::begin() {
  communicator()->context().start_receive(receive_, buffer_, std::move(message_));
}

// The status has one flag for both halves. Once a message has come in it must say "not cancelled",
// so the send has to go on then.
void ExchangeRequest::cancel() {
  if (receive_.is_unmatched() || incoming_.peer == MPI_PROC_NULL) {
    receive_.cancel();
    send_.cancel();
  }
}

hang::WaitDescription ExchangeRequest::wait_description() const {
  return {base::format("{}, and {}", describe_send_wait(*communicator(), outgoing_).text,
                       describe_receive_wait(*communicator(), incoming_.peer, incoming_.tag).text)};
}

void ExchangeRequest::begin() {
  communicator()->engine().scheduler().start(run(), outcome_);
}

// To replace, it receives into scratch memory rather than sending a copy, so that the send keeps
// its place in the order of messages without waiting for a GPU.
base::Task<> ExchangeRequest::run() {
  datatype::Scratch aside;
  MessageArgs incoming = incoming_;
  const bool sent = try_send(*communicator(), outgoing_.data, outgoing_.peer, outgoing_.tag);
  const bool via_scratch = replace_ && !sent && incoming.peer != MPI_PROC_NULL;
  if (via_scratch) {
    aside = datatype::Scratch::like(incoming.data, incoming.data.bytes);
    incoming.data = aside.buffer();
  }

  if (sent) {
    send_.finish();
  } else {
    start_send(*communicator(), send_, outgoing_);
  }
  start_receive(*communicator(), receive_, incoming);
  co_await send_.settled();
  co_await receive_.settled();

  outcome_.status = receive_.status;
  outcome_.status.cancelled |= send_.status.cancelled;
  if (via_scratch) {
    const std::size_t bytes = receive_.status.bytes;
    base::Task<> copy =
        datatype::copy(incoming_.data.slice(0, bytes), incoming.data.slice(0, bytes));
    co_await copy;
  }
  receive_.throw_if_failed();
  send_.throw_if_failed();
}

void FinishedRequest::begin() {
  finish_with(outcome_, status_);
}

}  // namespace weft::mpi
