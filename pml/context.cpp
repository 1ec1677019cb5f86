#include "pml/context.hpp"

#include <utility>

#include "pml/match/match_queues.hpp"
#include "pml/pml.hpp"
#include "pml/protocol/receiver.hpp"
#include "pml/protocol/sender.hpp"

namespace weft::pml {

Context::Context(Pml& pml, std::shared_ptr<MatchQueues> match_queues, Rank rank,
                 std::vector<Address> members)
    : pml_{&pml},
      match_queues_{std::move(match_queues)},
      rank_{rank},
      members_{std::move(members)} {}

bool Context::try_send(const datatype::Buffer& data, Rank to, Tag tag) {
  return try_send_eagerly(endpoint_to(to), envelope_for(to, tag), data);
}

void Context::start_send(Send& request, const datatype::Buffer& data, Rank to, Tag tag,
                         SendMode mode) {
  request.reset();
  request.status = {};
  if (mode == SendMode::standard && try_send(data, to, tag)) {
    request.finish();
    return;
  }
  pml_->scheduler().start(
      send_message(endpoint_to(to), envelope_for(to, tag), data, mode, allowed_memory_, &request),
      request);
}

void Context::start_receive(Receive& request, const datatype::Buffer& buffer, Rank from, Tag tag) {
  pml_->receiver_->start(request, buffer, *match_queues_, {from, tag});
}

void Context::start_receive(Receive& request, const datatype::Buffer& buffer,
                            std::unique_ptr<UnexpectedMessage> message) {
  pml_->receiver_->start(request, buffer, std::move(message));
}

base::Task<> Context::send(datatype::Buffer data, Rank to, Tag tag) {
  if (!try_send(data, to, tag)) {
    co_await send_message(endpoint_to(to), envelope_for(to, tag), data, SendMode::standard,
                          allowed_memory_, nullptr);
  }
}

base::Task<Status> Context::receive(datatype::Buffer buffer, Rank from, Tag tag) {
  Receive request;
  start_receive(request, buffer, from, tag);
  co_await request;
  co_return request.status;
}

std::optional<Status> Context::probe(Rank from, Tag tag) {
  const UnexpectedMessage* message = match_queues_->find_unexpected({from, tag});
  return message != nullptr ? std::optional{message->status} : std::nullopt;
}

std::unique_ptr<UnexpectedMessage> Context::matched_probe(Rank from, Tag tag) {
  UnexpectedMessage* message = match_queues_->find_unexpected({from, tag});
  return message != nullptr ? match_queues_->take(*message) : nullptr;
}

Endpoint& Context::endpoint_to(Rank rank) const {
  return (*pml_->endpoints_)[members_[rank].peer];
}

Envelope Context::envelope_for(Rank to, Tag tag) const {
  return {members_[to].context_id, rank_, tag};
}

}  // namespace weft::pml
