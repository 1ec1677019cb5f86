#include "pml/context.hpp"

#include <utility>

#include "pml/mailbox.hpp"
#include "pml/messenger.hpp"
#include "pml/receiver.hpp"
#include "pml/sender.hpp"

namespace weft::pml {

Context::Context(Messenger& messenger, std::shared_ptr<Mailbox> mailbox, Rank rank,
                 std::vector<Address> members)
    : messenger_{&messenger},
      mailbox_{std::move(mailbox)},
      rank_{rank},
      members_{std::move(members)} {}

bool Context::try_send(const datatype::Buffer& data, Rank to, Tag tag) {
  return try_send_eagerly(channel_to(to), envelope_for(to, tag), data);
}

void Context::start_send(Send& request, const datatype::Buffer& data, Rank to, Tag tag,
                         SendMode mode) {
  request.reset();
  request.status = {};
  if (mode == SendMode::standard && try_send(data, to, tag)) {
    request.finish();
    return;
  }
  messenger_->scheduler().start(
      send_message(channel_to(to), envelope_for(to, tag), data, mode, &request), request);
}

void Context::start_receive(Receive& request, const datatype::Buffer& buffer, Rank from, Tag tag) {
  messenger_->receiver_->start(request, buffer, *mailbox_, {from, tag});
}

void Context::start_receive(Receive& request, const datatype::Buffer& buffer,
                            std::unique_ptr<Message> message) {
  messenger_->receiver_->start(request, buffer, std::move(message));
}

base::Task<> Context::send(datatype::Buffer data, Rank to, Tag tag) {
  if (!try_send(data, to, tag)) {
    co_await send_message(channel_to(to), envelope_for(to, tag), data, SendMode::standard, nullptr);
  }
}

base::Task<Status> Context::receive(datatype::Buffer buffer, Rank from, Tag tag) {
  Receive request;
  start_receive(request, buffer, from, tag);
  co_await request;
  co_return request.status;
}

std::optional<Status> Context::probe(Rank from, Tag tag) {
  const Message* message = mailbox_->find_message({from, tag});
  return message != nullptr ? std::optional{message->status} : std::nullopt;
}

std::unique_ptr<Message> Context::claim(Rank from, Tag tag) {
  Message* message = mailbox_->find_message({from, tag});
  return message != nullptr ? mailbox_->take(*message) : nullptr;
}

Channel& Context::channel_to(Rank rank) const {
  return (*messenger_->channels_)[members_[rank].peer];
}

Envelope Context::envelope_for(Rank to, Tag tag) const {
  return {members_[to].mailbox, rank_, tag};
}

}  // namespace weft::pml
