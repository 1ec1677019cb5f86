#include "pml/mailbox.hpp"

#include <utility>

#include "base/error.hpp"

namespace weft::pml {
namespace {

constexpr unsigned wild_source = 1;
constexpr unsigned wild_tag = 2;

unsigned shape_of(Pattern pattern) {
  return (pattern.source == any_source ? wild_source : 0) | (pattern.tag == any_tag ? wild_tag : 0);
}

// Weft's own tags are never matched by any_tag.
bool can_match(unsigned shape, Pattern envelope) {
  return (shape & wild_tag) == 0 || envelope.tag >= Tag{0};
}

// The one pattern of this shape that matches the envelope.
Pattern with_shape(unsigned shape, Pattern envelope) {
  return {(shape & wild_source) != 0 ? any_source : envelope.source,
          (shape & wild_tag) != 0 ? any_tag : envelope.tag};
}

Message* message_at(QueueNode* entry) {
  return entry != nullptr ? static_cast<Message::Entry*>(entry)->message : nullptr;
}

}  // namespace

bool Receive::withdraw() {
  if (posted_in_ == nullptr) {
    return false;
  }
  posted_in_->withdraw(*this);
  return true;
}

void Receive::cancel() {
  if (withdraw()) {
    status = {.cancelled = true};
    finish();
  }
}

Mailbox::~Mailbox() {
  while (Message* message = arrivals_.first()) {
    const std::unique_ptr<Message> dropped = take(*message);
    if (registry_.on_drop) {
      registry_.on_drop(*dropped);
    }
  }
  registry_.close(id_);
}

void Mailbox::post(Receive& receive, Pattern pattern) {
  const unsigned shape = shape_of(pattern);
  receives_[shape].push_back(pattern, receive);
  wild_receives_ += shape != 0 ? 1 : 0;
  receive.posted_in_ = this;
  receive.posting_number_ = postings_++;
}

void Mailbox::withdraw(Receive& receive) {
  const unsigned shape = shape_of(receive.key);
  receives_[shape].remove(receive);
  wild_receives_ -= shape != 0 ? 1 : 0;
  receive.leave_mailbox();
}

Receive* Mailbox::match_receive(Pattern envelope) {
  if (wild_receives_ != 0) {
    return match_any_shape(envelope);
  }
  auto* receive = static_cast<Receive*>(receives_[0].pop_front(envelope));
  if (receive != nullptr) {
    receive->leave_mailbox();
  }
  return receive;
}

[[gnu::noinline]] Receive* Mailbox::match_any_shape(Pattern envelope) {
  Receive* first = nullptr;
  for (unsigned shape = 0; shape < shapes; ++shape) {
    auto* candidate = static_cast<Receive*>(receives_[shape].front(with_shape(shape, envelope)));
    if (candidate != nullptr && can_match(shape, envelope) &&
        (first == nullptr || candidate->posting_number_ < first->posting_number_)) {
      first = candidate;
    }
  }
  if (first != nullptr) {
    withdraw(*first);
  }
  return first;
}

void Mailbox::hold(std::unique_ptr<Message> message) {
  Message& held = *message.release();
  arrivals_.push_back(held);
  for (unsigned shape = 0; shape < shapes; ++shape) {
    if (indexed_[shape]) {
      index(held, shape);
    }
  }
  if (sends_) {
    index_send(held);
  }
}

void Mailbox::index(Message& message, unsigned shape) {
  const Pattern envelope{message.status.source, message.status.tag};
  if (can_match(shape, envelope)) {
    messages_[shape].push_back(with_shape(shape, envelope), message.entries[shape]);
    message.entries[shape].message = &message;
  }
}

std::unique_ptr<Message> Mailbox::take(Message& message) {
  message.unlink();
  for (unsigned shape = 0; shape < shapes; ++shape) {
    if (message.entries[shape].message != nullptr) {
      messages_[shape].remove(message.entries[shape]);
    }
  }
  if (sends_) {
    remove_send(message);
  }
  return std::unique_ptr<Message>{&message};
}

[[gnu::noinline]] Message* Mailbox::find_held(Pattern pattern) {
  const unsigned shape = shape_of(pattern);
  if (!std::exchange(indexed_[shape], true)) {
    for (Message* held = arrivals_.first(); held != nullptr; held = arrivals_.after(*held)) {
      index(*held, shape);
    }
  }
  return message_at(messages_[shape].front(pattern));
}

Message* Mailbox::find_announced(Pattern envelope, const Outgoing* outgoing) {
  if (arrivals_.empty()) {
    return nullptr;
  }
  if (!sends_) {
    sends_ = std::make_unique<decltype(sends_)::element_type>();
    for (Message* held = arrivals_.first(); held != nullptr; held = arrivals_.after(*held)) {
      index_send(*held);
    }
  }
  const auto found = sends_->find({envelope, outgoing});
  return found != sends_->end() ? found->second : nullptr;
}

// An older message may name the same address. Its send has then ended, and cannot be cancelled.
[[gnu::noinline]] void Mailbox::index_send(Message& message) {
  if (message.handshake) {
    (*sends_)[send_key_of(message, *message.handshake)] = &message;
  }
}

[[gnu::noinline]] void Mailbox::remove_send(const Message& message) {
  if (arrivals_.empty()) {
    sends_.reset();
  } else if (message.handshake) {
    const auto found = sends_->find(send_key_of(message, *message.handshake));
    if (found != sends_->end() && found->second == &message) {
      sends_->erase(found);
    }
  }
}

Mailbox::SendKey Mailbox::send_key_of(const Message& message, const Handshake& handshake) {
  return {{message.status.source, message.status.tag}, handshake.outgoing};
}

std::size_t Mailbox::SendKeyHash::operator()(const SendKey& key) const noexcept {
  constexpr std::size_t prime = 1'000'003;
  const auto source = static_cast<std::size_t>(key.envelope.source);
  const auto tag = static_cast<std::size_t>(key.envelope.tag);
  return (source * prime + tag) * prime + std::hash<const Outgoing*>{}(key.outgoing);
}

Mailboxes::Mailboxes() {
  for (std::shared_ptr<Mailbox>& mailbox : well_known_) {
    mailbox = open();
  }
}

std::shared_ptr<Mailbox> Mailboxes::open() {
  if (free_ids_.empty()) {
    if (slots_.size() == most_slots) {
      base::fail(MPI_ERR_OTHER, "a process can have {} communicators at once; free some",
                 most_slots - well_known_.size());
    }
    free_ids_.push_back(static_cast<MailboxId>(slots_.size()));
    slots_.push_back(nullptr);
  }
  auto mailbox = std::make_shared<Mailbox>(*this, free_ids_.front());
  free_ids_.pop_front();
  slots_[slot_of(mailbox->id())] = mailbox.get();
  return mailbox;
}

const std::shared_ptr<Mailbox>& Mailboxes::well_known(MailboxId id) const {
  return well_known_.at(slot_of(id));
}

void Mailboxes::close(MailboxId id) {
  slots_[slot_of(id)] = nullptr;
  free_ids_.push_back(MailboxId{static_cast<std::uint32_t>(id) + most_slots});
}

}  // namespace weft::pml
