#include "pml/match/match_queues.hpp"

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

UnexpectedMessage* message_at(QueueNode* entry) {
  return entry != nullptr ? static_cast<UnexpectedMessage::Entry*>(entry)->message : nullptr;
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

MatchQueues::~MatchQueues() {
  while (UnexpectedMessage* message = unexpected_.first()) {
    const std::unique_ptr<UnexpectedMessage> dropped = take(*message);
    if (registry_.on_drop) {
      registry_.on_drop(*dropped);
    }
  }
  registry_.close(id_);
}

void MatchQueues::post(Receive& receive, Pattern pattern) {
  const unsigned shape = shape_of(pattern);
  posted_by_shape_[shape].push_back(pattern, receive);
  wild_receives_ += shape != 0 ? 1 : 0;
  receive.posted_in_ = this;
  receive.posting_number_ = postings_++;
}

void MatchQueues::withdraw(Receive& receive) {
  const unsigned shape = shape_of(receive.key);
  posted_by_shape_[shape].remove(receive);
  wild_receives_ -= shape != 0 ? 1 : 0;
  receive.mark_unposted();
}

Receive* MatchQueues::match_receive(Pattern envelope) {
  if (wild_receives_ != 0) {
    return match_any_shape(envelope);
  }
  auto* receive = static_cast<Receive*>(posted_by_shape_[0].pop_front(envelope));
  if (receive != nullptr) {
    receive->mark_unposted();
  }
  return receive;
}

[[gnu::noinline]] Receive* MatchQueues::match_any_shape(Pattern envelope) {
  Receive* first = nullptr;
  for (unsigned shape = 0; shape < shapes; ++shape) {
    auto* candidate =
        static_cast<Receive*>(posted_by_shape_[shape].front(with_shape(shape, envelope)));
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

void MatchQueues::add_unexpected(std::unique_ptr<UnexpectedMessage> message) {
  UnexpectedMessage& unexpected = *message.release();
  unexpected_.push_back(unexpected);
  for (unsigned shape = 0; shape < shapes; ++shape) {
    if (indexed_[shape]) {
      index(unexpected, shape);
    }
  }
  if (sends_) {
    index_send(unexpected);
  }
}

void MatchQueues::index(UnexpectedMessage& message, unsigned shape) {
  const Pattern envelope{message.status.source, message.status.tag};
  if (can_match(shape, envelope)) {
    unexpected_by_shape_[shape].push_back(with_shape(shape, envelope), message.entries[shape]);
    message.entries[shape].message = &message;
  }
}

std::unique_ptr<UnexpectedMessage> MatchQueues::take(UnexpectedMessage& message) {
  message.unlink();
  for (unsigned shape = 0; shape < shapes; ++shape) {
    if (message.entries[shape].message != nullptr) {
      unexpected_by_shape_[shape].remove(message.entries[shape]);
    }
  }
  if (sends_) {
    remove_send(message);
  }
  return std::unique_ptr<UnexpectedMessage>{&message};
}

[[gnu::noinline]] UnexpectedMessage* MatchQueues::search_unexpected(Pattern pattern) {
  const unsigned shape = shape_of(pattern);
  if (!std::exchange(indexed_[shape], true)) {
    for (UnexpectedMessage* unexpected = unexpected_.first(); unexpected != nullptr;
         unexpected = unexpected_.after(*unexpected)) {
      index(*unexpected, shape);
    }
  }
  return message_at(unexpected_by_shape_[shape].front(pattern));
}

UnexpectedMessage* MatchQueues::find_rts(Pattern envelope, const RendezvousSend* rendezvous_send) {
  if (unexpected_.empty()) {
    return nullptr;
  }
  if (!sends_) {
    sends_ = std::make_unique<decltype(sends_)::element_type>();
    for (UnexpectedMessage* unexpected = unexpected_.first(); unexpected != nullptr;
         unexpected = unexpected_.after(*unexpected)) {
      index_send(*unexpected);
    }
  }
  const auto found = sends_->find({envelope, rendezvous_send});
  return found != sends_->end() ? found->second : nullptr;
}

// An older message may name the same address. Its send has then ended, and cannot be cancelled.
[[gnu::noinline]] void MatchQueues::index_send(UnexpectedMessage& message) {
  if (message.rts) {
    (*sends_)[send_key_of(message, *message.rts)] = &message;
  }
}

[[gnu::noinline]] void MatchQueues::remove_send(const UnexpectedMessage& message) {
  if (unexpected_.empty()) {
    sends_.reset();
  } else if (message.rts) {
    const auto found = sends_->find(send_key_of(message, *message.rts));
    if (found != sends_->end() && found->second == &message) {
      sends_->erase(found);
    }
  }
}

MatchQueues::SendKey MatchQueues::send_key_of(const UnexpectedMessage& message,
                                              const RtsInfo& rts) {
  return {{message.status.source, message.status.tag}, rts.rendezvous_send};
}

std::size_t MatchQueues::SendKeyHash::operator()(const SendKey& key) const noexcept {
  constexpr std::size_t prime = 1'000'003;
  const auto source = static_cast<std::size_t>(key.envelope.source);
  const auto tag = static_cast<std::size_t>(key.envelope.tag);
  return (source * prime + tag) * prime + std::hash<const RendezvousSend*>{}(key.rendezvous_send);
}

ContextTable::ContextTable() {
  for (std::shared_ptr<MatchQueues>& match_queues : well_known_) {
    match_queues = open();
  }
}

std::shared_ptr<MatchQueues> ContextTable::open() {
  if (free_ids_.empty()) {
    if (slots_.size() == most_slots) {
      base::fail(MPI_ERR_OTHER, "a process can have {} communicators at once; free some",
                 most_slots - well_known_.size());
    }
    free_ids_.push_back(static_cast<ContextId>(slots_.size()));
    slots_.push_back(nullptr);
  }
  auto match_queues = std::make_shared<MatchQueues>(*this, free_ids_.front());
  free_ids_.pop_front();
  slots_[slot_of(match_queues->id())] = match_queues.get();
  return match_queues;
}

const std::shared_ptr<MatchQueues>& ContextTable::well_known(ContextId id) const {
  return well_known_.at(slot_of(id));
}

void ContextTable::close(ContextId id) {
  slots_[slot_of(id)] = nullptr;
  free_ids_.push_back(ContextId{static_cast<std::uint32_t>(id) + most_slots});
}

}  // namespace weft::pml
