#include "pml/receiver.hpp"

#include <utility>

#include "base/error.hpp"
#include "pml/checksum.hpp"
#include "pml/incoming.hpp"

namespace weft::pml {
namespace {

[[gnu::cold]] base::Error truncation(const Status& message, std::size_t capacity) {
  const std::string tag = message.tag >= Tag{0}
                              ? base::format(" (tag {})", static_cast<std::int64_t>(message.tag))
                              : "";
  return {MPI_ERR_TRUNCATE,
          base::format("message of {} bytes from rank {}{} does not fit the {}-byte buffer",
                       message.bytes, message.source, tag, capacity)};
}

bool came_inline(const Terms* handshake, base::Bytes payload) {
  return handshake == nullptr || !payload.empty();
}

[[gnu::noinline]] void hold_in(Mailbox& mailbox, const Status& status, const Terms* handshake,
                               btl::Packet& packet) {
  auto message = std::make_unique<Message>();
  message->status = status;
  message->sender = packet.source;
  message->offer = std::move(packet.offer);
  if (handshake != nullptr) {
    message->handshake = *handshake;
  }
  if (!packet.payload.empty()) {
    message->payload = datatype::Scratch::on_host(packet.payload.size());
    base::copy_bytes(message->payload.buffer().address, packet.payload);
  }
  mailbox.hold(std::move(message));
}

}  // namespace

Receiver::Receiver(Channels& channels, Mailboxes& mailboxes, base::Scheduler& scheduler,
                   btl::Dispatcher& dispatcher)
    : channels_{channels}, mailboxes_{mailboxes}, scheduler_{scheduler} {
  dispatcher.on(*this, &Receiver::on_eager);
  dispatcher.on(*this, &Receiver::on_rendezvous);
  dispatcher.on(*this, &Receiver::on_cancel);
  dispatcher.on(*this, &Receiver::on_credit);
  dispatcher.on(*this, &Receiver::on_checksum);
  mailboxes.on_drop = [this](const Message& message) { refund(message); };
}

[[gnu::flatten]] void Receiver::start(Receive& receive, const datatype::Buffer& buffer,
                                      Mailbox& mailbox, Pattern pattern) {
  if (Message* message = mailbox.find_message(pattern)) {
    start_held(receive, buffer, mailbox, *message);
    return;
  }
  receive.reset();
  receive.buffer_ = buffer;
  mailbox.post(receive, pattern);

  // Such a message may not move until someone here takes part, so the helper thread must.
  if (buffer.bytes > btl::least_payload_limit || buffer.device != nullptr) {
    receive.wants_help_.emplace(scheduler_);
  }
}

[[gnu::noinline]] void Receiver::start_held(Receive& receive, const datatype::Buffer& buffer,
                                            Mailbox& mailbox, Message& message) {
  start(receive, buffer, mailbox.take(message));
}

void Receiver::start(Receive& receive, const datatype::Buffer& buffer,
                     std::unique_ptr<Message> message) {
  receive.reset();
  receive.buffer_ = buffer;
  btl::Packet packet{.source = message->sender,
                     .payload = message->payload.buffer().span(),
                     .offer = std::move(message->offer)};
  deliver(receive, message->status, message->handshake ? &*message->handshake : nullptr, packet);
}

[[gnu::flatten]] void Receiver::on_eager(const EagerHeader& header, btl::Packet& packet) {
  arrive(header.envelope, nullptr, packet);
}

void Receiver::on_rendezvous(const RendezvousHeader& header, btl::Packet& packet) {
  const Terms terms{header.handshake, channels_[packet.source].take_checksum()};
  arrive(header.envelope, &terms, packet);
}

void Receiver::arrive(const Envelope& envelope, const Terms* handshake, btl::Packet& packet) {
  Mailbox* mailbox = mailboxes_.find(envelope.mailbox);
  if (mailbox == nullptr) {
    refund(handshake, packet);
    return;
  }
  const Status status{envelope.source, envelope.tag,
                      handshake != nullptr ? handshake->bytes : packet.payload.size()};
  if (Receive* receive = mailbox->match_receive({envelope.source, envelope.tag})) {
    deliver(*receive, status, handshake, packet);
  } else {
    hold_in(*mailbox, status, handshake, packet);
  }
}

void Receiver::deliver(Receive& receive, const Status& status, const Terms* handshake,
                       btl::Packet& packet) {
  const datatype::Buffer& buffer = receive.buffer_;
  receive.status = status;
  if (handshake != nullptr || !buffer.is_host_span() || status.bytes > buffer.bytes) {
    deliver_by_task(receive, handshake, packet);
    return;
  }
  base::copy_bytes(buffer.address, packet.payload);
  channels_[packet.source].return_credit(packet.payload.size());
  receive.finish();
}

[[gnu::noinline]] void Receiver::deliver_by_task(Receive& receive, const Terms* handshake,
                                                 btl::Packet& packet) {
  datatype::Buffer& buffer = receive.buffer_;
  if (receive.status.bytes > buffer.bytes) {
    receive.set_error(truncation(receive.status, buffer.bytes));
    receive.status.bytes = buffer.bytes;
  }
  buffer.bytes = receive.status.bytes;

  Channel& channel = channels_[packet.source];
  if (!came_inline(handshake, packet.payload)) {
    base::Task<> arrival = receive_payload(channel, buffer, *handshake, std::move(packet.offer));
    await_arrival(receive, std::move(arrival), *handshake);
    return;
  }

  channel.return_credit(packet.payload.size());
  const base::Bytes payload = packet.payload.first(buffer.bytes);
  if (handshake != nullptr) {
    acknowledge(channel, *handshake);
    await_arrival(receive, write_payload(buffer, payload), *handshake);
  } else {
    scheduler_.start(write_payload(std::move(buffer), payload), receive);
  }
}

// A message that did not fit cannot be verified, and has failed already.
void Receiver::await_arrival(Receive& receive, base::Task<> arrival, const Terms& terms) {
  if (terms.checksum && receive.error() == nullptr) {
    arrival = verify_after(std::move(arrival), receive.buffer_, *terms.checksum, receive.status);
  }
  scheduler_.start(std::move(arrival), receive);
}

void Receiver::on_cancel(const CancelHeader& header, btl::Packet& packet) {
  const Envelope& envelope = header.envelope;
  CancelResult result = CancelResult::mailbox_closed;
  std::unique_ptr<Message> dropped;
  if (Mailbox* mailbox = mailboxes_.find(envelope.mailbox)) {
    result = CancelResult::matched;
    if (Message* held = mailbox->find_announced({envelope.source, envelope.tag}, header.outgoing)) {
      dropped = mailbox->take(*held);
      refund(*dropped);
      result = CancelResult::dropped;
    }
  }
  channels_[packet.source].send(CancelReplyHeader{header.outgoing, result});
}

void Receiver::refund(const Message& message) {
  const base::Bytes payload = message.payload.buffer().span();
  if (came_inline(message.handshake ? &*message.handshake : nullptr, payload)) {
    channels_[message.sender].return_credit(payload.size());
  }
}

[[gnu::noinline]] void Receiver::refund(const Terms* handshake, const btl::Packet& packet) {
  if (came_inline(handshake, packet.payload)) {
    channels_[packet.source].return_credit(packet.payload.size());
  }
}

void Receiver::on_credit(const CreditHeader& header, btl::Packet& packet) {
  channels_[packet.source].add_credit(header);
}

void Receiver::on_checksum(const ChecksumHeader& header, btl::Packet& packet) {
  channels_[packet.source].expect(header.checksum);
}

}  // namespace weft::pml
