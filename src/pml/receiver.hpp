// Brings messages and receives together, whichever comes first.
#pragma once

#include <memory>

#include "base/immovable.hpp"
#include "btl/packet.hpp"
#include "pml/channel.hpp"
#include "pml/mailbox.hpp"
#include "pml/message.hpp"
#include "pml/request.hpp"
#include "pml/wire.hpp"

namespace weft::pml {

class Receiver : base::Immovable {
 public:
  Receiver(Channels& channels, Mailboxes& mailboxes, base::Scheduler& scheduler,
           btl::Dispatcher& dispatcher);

  void start(Receive& receive, const datatype::Buffer& buffer, Mailbox& mailbox, Pattern pattern);
  void start(Receive& receive, const datatype::Buffer& buffer, std::unique_ptr<Message> message);

 private:
  void on_eager(const EagerHeader& header, btl::Packet& packet);
  void on_rendezvous(const RendezvousHeader& header, btl::Packet& packet);
  void on_cancel(const CancelHeader& header, btl::Packet& packet);
  void on_credit(const CreditHeader& header, btl::Packet& packet);
  void on_checksum(const ChecksumHeader& header, btl::Packet& packet);

  void arrive(const Envelope& envelope, const Terms* handshake, btl::Packet& packet);
  void start_held(Receive& receive, const datatype::Buffer& buffer, Mailbox& mailbox,
                  Message& message);
  void deliver(Receive& receive, const Status& status, const Terms* handshake, btl::Packet& packet);
  void deliver_by_task(Receive& receive, const Terms* handshake, btl::Packet& packet);
  void await_arrival(Receive& receive, base::Task<> arrival, const Terms& terms);

  // Both return the credit of a message that will never be received.
  void refund(const Message& message);
  void refund(const Terms* handshake, const btl::Packet& packet);

  Channels& channels_;
  Mailboxes& mailboxes_;
  base::Scheduler& scheduler_;
};

}  // namespace weft::pml
