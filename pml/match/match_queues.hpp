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
#include "pml/match/keyed_queues.hpp"
#include "pml/match/unexpected_message.hpp"
#include "pml/request.hpp"

namespace weft::pml {

class ContextTable;

// A pattern has one of four shapes, by which of its two fields are wildcards, and each shape has
// its own queues. So a match looks at the front of four queues at most, however long they are.
class MatchQueues : base::Immovable {
 public:
  MatchQueues(ContextTable& registry, ContextId id) : registry_{registry}, id_{id} {}
  ~MatchQueues();

  ContextId id() const { return id_; }

  void post(Receive& receive, Pattern pattern);
  void withdraw(Receive& receive);

  // Withdraws and returns the first receive posted that a message with this envelope matches.
  Receive* match_receive(Pattern envelope);

  void add_unexpected(std::unique_ptr<UnexpectedMessage> message);
  std::unique_ptr<UnexpectedMessage> take(UnexpectedMessage& message);

  // The first message to arrive that the pattern matches.
  UnexpectedMessage* find_unexpected(Pattern pattern) {
    return unexpected_.empty() ? nullptr : search_unexpected(pattern);
  }

  // The unexpected message that this send's RTS announced, if it is still here.
  UnexpectedMessage* find_rts(Pattern envelope, const RendezvousSend* rendezvous_send);

 private:
  static constexpr unsigned shapes = 4;

  struct SendKey {
    Pattern envelope;
    const RendezvousSend* rendezvous_send;

    bool operator==(const SendKey&) const = default;
  };

  struct SendKeyHash {
    std::size_t operator()(const SendKey& key) const noexcept;
  };

  static SendKey send_key_of(const UnexpectedMessage& message, const RtsInfo& rts);

  Receive* match_any_shape(Pattern envelope);
  UnexpectedMessage* search_unexpected(Pattern pattern);
  void index(UnexpectedMessage& message, unsigned shape);
  void index_send(UnexpectedMessage& message);
  void remove_send(const UnexpectedMessage& message);

  ContextTable& registry_;
  ContextId id_;

  std::array<KeyedQueues, shapes> posted_by_shape_;
  std::uint64_t postings_ = 0;
  std::size_t wild_receives_ = 0;

  // Messages are filed under a wildcard shape only once someone has asked with it.
  base::List<UnexpectedMessage> unexpected_;
  std::array<KeyedQueues, shapes> unexpected_by_shape_;
  std::array<bool, shapes> indexed_{true};

  // The unexpected messages that came as an RTS. The index is built for a cancel, and dropped with
  // the last unexpected message, so that a program pays for it only while it cancels.
  std::unique_ptr<std::unordered_map<SendKey, UnexpectedMessage*, SendKeyHash>> sends_;
};

// The open matching queues of one engine, by context id.
class ContextTable : base::Immovable {
 public:
  ContextTable();

  std::shared_ptr<MatchQueues> open();
  const std::shared_ptr<MatchQueues>& well_known(ContextId id) const;

  // Null if it has been closed.
  MatchQueues* find(ContextId id) const {
    MatchQueues* match_queues = slots_[slot_of(id)];
    return match_queues != nullptr && match_queues->id() == id ? match_queues : nullptr;
  }

  // If set, it sees each unexpected message that is left when its queues close.
  std::function<void(const UnexpectedMessage&)> on_drop;

 private:
  friend class MatchQueues;

  // The rest of an id counts the slot's uses, so that a late message cannot reach its next user.
  static constexpr std::uint32_t most_slots = 1U << 20;

  static std::uint32_t slot_of(ContextId id) { return static_cast<std::uint32_t>(id) % most_slots; }

  void close(ContextId id);

  std::vector<MatchQueues*> slots_;
  std::deque<ContextId> free_ids_;
  std::array<std::shared_ptr<MatchQueues>, 2> well_known_;
};

}  // namespace weft::pml
