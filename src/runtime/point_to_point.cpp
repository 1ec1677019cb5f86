#include "runtime/point_to_point.hpp"

#include "datatype/copy.hpp"
#include "datatype/scratch.hpp"
#include "gpu/context.hpp"
#include "runtime/awaited.hpp"
#include "runtime/engine.hpp"

namespace weft::runtime {
namespace {

void finish_with(pml::Request& request, const pml::Status& status) {
  request.reset();
  request.status = status;
  request.finish();
}

void start_receive(Communicator& communicator, pml::Receive& request, const Transfer& transfer) {
  if (transfer.peer == MPI_PROC_NULL) {
    finish_with(request, from_nobody);
  } else {
    communicator.context().start_receive(request, transfer.data, transfer.peer, transfer.tag);
  }
}

// Another thread may free the communicator while this one waits.
template <class Condition, class Describe>
void wait_on(Communicator& communicator, Condition condition, Describe describe) {
  const base::Ref keep_alive{communicator};
  communicator.engine().progress().wait_until(condition, [&] { return std::vector{describe()}; });
}

// What has arrived is looked at first, and what one round of progress brings after that.
template <class Look>
auto look_for_message(Communicator& communicator, pml::Rank from, pml::Tag tag, Patience patience,
                      Look look) {
  const base::Ref keep_alive{communicator};
  auto found = look();
  if (!found && patience == Patience::wait) {
    wait_on(
        communicator, [&] { return static_cast<bool>(found = look()); },
        [&] { return awaited_receive(communicator, from, tag); });
  } else if (!found) {
    communicator.engine().progress().poll();
    found = look();
  }
  return found;
}

}  // namespace

void start_send(Communicator& communicator, pml::Send& request, const Transfer& transfer,
                pml::SendMode mode) {
  if (transfer.peer == MPI_PROC_NULL) {
    finish_with(request, {});
  } else {
    communicator.context().start_send(request, transfer.data, transfer.peer, transfer.tag, mode);
  }
}

void send(Communicator& communicator, const Transfer& transfer, pml::SendMode mode) {
  pml::Send request;
  start_send(communicator, request, transfer, mode);
  wait_on(
      communicator, [&] { return request.done(); },
      [&] { return awaited_send(communicator, transfer); });
  request.throw_if_failed();
}

void receive(Communicator& communicator, const Transfer& transfer, MPI_Status* status) {
  pml::Receive request;
  start_receive(communicator, request, transfer);
  wait_on(
      communicator, [&] { return request.done(); },
      [&] { return awaited_receive(communicator, transfer.peer, transfer.tag); });
  write_status(status, request.status);
  request.throw_if_failed();
}

void exchange(Communicator& communicator, const Transfer& outgoing, const Transfer& incoming,
              MPI_Status* status) {
  pml::Send sending;
  pml::Receive receiving;
  start_send(communicator, sending, outgoing);
  start_receive(communicator, receiving, incoming);
  wait_on(
      communicator, [&] { return sending.done() && receiving.done(); },
      [&] {
        return receiving.done() ? awaited_send(communicator, outgoing)
                                : awaited_receive(communicator, incoming.peer, incoming.tag);
      });
  write_status(status, receiving.status);
  receiving.throw_if_failed();
  sending.throw_if_failed();
}

std::optional<pml::Status> probe(Communicator& communicator, pml::Rank from, pml::Tag tag,
                                 Patience patience) {
  if (from == MPI_PROC_NULL) {
    return from_nobody;
  }
  return look_for_message(communicator, from, tag, patience,
                          [&] { return communicator.context().probe(from, tag); });
}

std::unique_ptr<MatchedMessage> claim(Communicator& communicator, pml::Rank from, pml::Tag tag,
                                      Patience patience) {
  auto matched = std::make_unique<MatchedMessage>();
  matched->communicator = base::Ref{communicator};
  matched->message = look_for_message(communicator, from, tag, patience,
                                      [&] { return communicator.context().claim(from, tag); });
  return matched->message ? std::move(matched) : nullptr;
}

void wait_for_default_stream_if_asked(const Engine& engine, const datatype::Buffer& data) {
  if (data.device != nullptr && engine.settings().gpu_wait_default_stream) {
    data.device->wait_for_default_stream();
  }
}

hang::Awaited SendRequest::awaited() const {
  return awaited_send(*communicator(), transfer_);
}

void SendRequest::begin() {
  if (persistent()) {
    wait_for_default_stream_if_asked(communicator()->engine(), transfer_.data);
  }
  start_send(*communicator(), send_, transfer_, mode_);
}

hang::Awaited ReceiveRequest::awaited() const {
  return awaited_receive(*communicator(), transfer_.peer, transfer_.tag);
}

void ReceiveRequest::begin() {
  if (persistent()) {
    wait_for_default_stream_if_asked(communicator()->engine(), transfer_.data);
  }
  start_receive(*communicator(), receive_, transfer_);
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

hang::Awaited ExchangeRequest::awaited() const {
  return {base::format("{}, and {}", awaited_send(*communicator(), outgoing_).text,
                       awaited_receive(*communicator(), incoming_.peer, incoming_.tag).text)};
}

void ExchangeRequest::begin() {
  communicator()->engine().scheduler().start(run(), outcome_);
}

// To replace, it receives aside rather than sends a copy, so that the send keeps its place in the
// order of messages without waiting for a GPU.
base::Task<> ExchangeRequest::run() {
  datatype::Scratch aside;
  Transfer incoming = incoming_;
  const bool sent = try_send(*communicator(), outgoing_.data, outgoing_.peer, outgoing_.tag);
  const bool via_scratch = replace_ && !sent && incoming.peer != MPI_PROC_NULL;
  if (via_scratch) {
    aside = datatype::Scratch::beside(incoming.data, incoming.data.bytes);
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

}  // namespace weft::runtime
