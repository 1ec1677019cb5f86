// MPI's matching rules: the receives that wait for a message, and the messages that wait for one.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/immovable.hpp"
#include "base/list.hpp"
#include "pml/envelope.hpp"
#include "pml/keyed_queues.hpp"
#include "pml/message.hpp"
#include "pml/request.hpp"

namespace weft::pml {

class Mailboxes;

// A pattern has one of four shapes, by which of its two fields are wildcards, and each shape has
// its own queues. So a match looks at the front of four queues at most, however long they are.
class Mailbox : base::Immovable {
 public:
  Mailbox(Mailboxes& registry, MailboxId id) : registry_{registry}, id_{id} {}
  ~Mailbox();

  MailboxId id() const { return id_; }

  void post(Receive& receive, Pattern pattern);
  void withdraw(Receive& receive);

  // Withdraws and returns the first receive posted that a message with this envelope matches.
  Receive* match_receive(Pattern envelope);

  void hold(std::unique_ptr<Message> message);
  std::unique_ptr<Message> take(Message& message);

  // The first message to arrive that the pattern matches.
  Message* find_message(Pattern pattern) {
    return arrivals_.empty() ? nullptr : find_held(pattern);
  }

  // The message that this send announced, if it is still here.
  Message* find_announced(Pattern envelope, const Outgoing* outgoing);

 private:
  static constexpr unsigned shapes = 4;

  struct SendKey {
    Pattern envelope;
    const Outgoing* outgoing;

    bool operator==(const SendKey&) const = default;
  };

  struct SendKeyHash {
    std::size_t operator()(const SendKey& key) const noexcept;
  };

  static SendKey send_key_of(const Message& message, const Handshake& handshake);

  Receive* match_any_shape(Pattern envelope);
  Message* find_held(Pattern pattern);
  void index(Message& message, unsigned shape);
  void index_send(Message& message);
  void remove_send(const Message& message);

  Mailboxes& registry_;
  MailboxId id_;

  std::array<KeyedQueues, shapes> receives_;
  std::uint64_t postings_ = 0;
  std::size_t wild_receives_ = 0;

  // Messages are filed under a wildcard shape only once someone has asked with it.
  base::List<Message> arrivals_;
  std::array<KeyedQueues, shapes> messages_;
  std::array<bool, shapes> indexed_{true};

  // The held messages that have a handshake. It is built for a cancel, and dropped once nothing is
  // held, so that a program pays for it only while it cancels.
  std::unique_ptr<std::unordered_map<SendKey, Message*, SendKeyHash>> sends_;
};

// The open mailboxes of one engine, by id.
class Mailboxes : base::Immovable {
 public:
  Mailboxes();

  std::shared_ptr<Mailbox> open();
  const std::shared_ptr<Mailbox>& well_known(MailboxId id) const;

  // Null if it has been closed.
  Mailbox* find(MailboxId id) const {
    Mailbox* mailbox = slots_[slot_of(id)];
    return mailbox != nullptr && mailbox->id() == id ? mailbox : nullptr;
  }

  // If set, it sees each message that is left in a mailbox when that closes.
  std::function<void(const Message&)> on_drop;

 private:
  friend class Mailbox;

  // The rest of an id counts the slot's uses, so that a late message cannot reach its next user.
  static constexpr std::uint32_t most_slots = 1U << 20;

  static std::uint32_t slot_of(MailboxId id) { return static_cast<std::uint32_t>(id) % most_slots; }

  void close(MailboxId id);

  std::vector<Mailbox*> slots_;
  std::deque<MailboxId> free_ids_;
  std::array<std::shared_ptr<Mailbox>, 2> well_known_;
};

}  // namespace weft::pml
