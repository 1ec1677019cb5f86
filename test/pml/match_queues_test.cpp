#include "pml/match/match_queues.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <memory>
#include <random>
#include <vector>

#include "support/catch.hpp"

namespace weft::pml {
namespace {

const Tag own_tag = internal_tag(InternalTagSpace::collective, 1);

bool matches(Pattern pattern, Pattern envelope) {
  const bool tag_matches =
      pattern.tag == envelope.tag || (pattern.tag == any_tag && envelope.tag != own_tag);
  return tag_matches && (pattern.source == envelope.source || pattern.source == any_source);
}

// A MatchQueues beside two plain lists that are searched from the front, as the standard describes.
class Model {
 public:
  explicit Model(unsigned seed) : random_{seed}, tags_{2 + random_() % 40} {}

  void step() {
    const unsigned choice = random_() % 16;
    if (choice == 0) {
      cancel();
    } else if (choice < 8) {
      post();
    } else {
      arrive();
    }
  }

 private:
  struct Posted {
    Pattern pattern;
    Receive receive;
  };

  Pattern random_envelope() {
    const Tag tag = random_() % 8 == 0 ? own_tag : static_cast<Tag>(random_() % tags_);
    return {static_cast<Rank>(random_() % 4), tag};
  }

  void arrive() {
    const Pattern envelope = random_envelope();
    const auto expected = std::ranges::find_if(
        posted_, [&](const Posted& posted) { return matches(posted.pattern, envelope); });
    const Receive* found = match_queues_->match_receive(envelope);
    if (expected != posted_.end()) {
      REQUIRE(found == &expected->receive);
      posted_.erase(expected);
      return;
    }
    REQUIRE(found == nullptr);
    auto message = std::make_unique<UnexpectedMessage>();
    message->status = {envelope.source, envelope.tag};
    held_.push_back(message.get());
    match_queues_->add_unexpected(std::move(message));
  }

  void post() {
    Pattern pattern = random_envelope();
    pattern.source = random_() % 6 == 0 ? any_source : pattern.source;
    pattern.tag = random_() % 6 == 0 ? any_tag : pattern.tag;
    const auto expected = std::ranges::find_if(held_, [&](const UnexpectedMessage* message) {
      return matches(pattern, {message->status.source, message->status.tag});
    });
    UnexpectedMessage* found = match_queues_->find_unexpected(pattern);
    if (expected != held_.end()) {
      REQUIRE(found == *expected);
      held_.erase(expected);
      match_queues_->take(*found);
      return;
    }
    REQUIRE(found == nullptr);
    Posted& posted = posted_.emplace_back();
    posted.pattern = pattern;
    match_queues_->post(posted.receive, pattern);
  }

  void cancel() {
    if (!posted_.empty()) {
      const auto victim = std::next(posted_.begin(), static_cast<long>(random_() % posted_.size()));
      victim->receive.cancel();
      REQUIRE(victim->receive.status.cancelled);
      posted_.erase(victim);
    }
  }

  std::mt19937 random_;
  std::size_t tags_;
  ContextTable context_table_;
  std::shared_ptr<MatchQueues> match_queues_ = context_table_.open();
  std::list<Posted> posted_;
  std::vector<const UnexpectedMessage*> held_;
};

TEST_CASE("the queues match what a search of plain lists would") {
  for (unsigned seed = 1; seed <= 30; ++seed) {
    INFO("seed " << seed);
    Model model{seed};
    for (int step = 0; step < 1500; ++step) {
      model.step();
    }
  }
}

TEST_CASE("a cancel finds the newest unexpected message of its send, and no other") {
  ContextTable context_table;
  const std::shared_ptr<MatchQueues> match_queues = context_table.open();
  // Nothing may follow these pointers.
  std::array<char, 2> places{};
  auto* const send = reinterpret_cast<RendezvousSend*>(&places.front());
  auto* const other_send = reinterpret_cast<RendezvousSend*>(&places.back());
  const Pattern envelope{1, Tag{5}};
  const auto add_unexpected = [&](RendezvousSend* outgoing) {
    auto message = std::make_unique<UnexpectedMessage>();
    message->status = {envelope.source, envelope.tag};
    message->rts.emplace(RtsWithChecksum{}).rendezvous_send = outgoing;
    UnexpectedMessage* const held = message.get();
    match_queues->add_unexpected(std::move(message));
    return held;
  };

  // The second round starts from queues that have been emptied.
  for (int round = 0; round < 2; ++round) {
    UnexpectedMessage* const ended = add_unexpected(send);
    CHECK(match_queues->find_rts(envelope, other_send) == nullptr);
    UnexpectedMessage* const current = add_unexpected(send);
    UnexpectedMessage* const other = add_unexpected(other_send);
    CHECK(match_queues->find_rts(envelope, send) == current);
    CHECK(match_queues->find_rts({2, envelope.tag}, send) == nullptr);
    CHECK(match_queues->find_rts({envelope.source, Tag{6}}, send) == nullptr);

    match_queues->take(*ended);
    CHECK(match_queues->find_rts(envelope, send) == current);
    match_queues->take(*current);
    CHECK(match_queues->find_rts(envelope, send) == nullptr);
    CHECK(match_queues->find_rts(envelope, other_send) == other);
    match_queues->take(*other);
  }
}

TEST_CASE("a closed context id does not lead to the next user of its slot") {
  ContextTable context_table;
  const ContextId closed = context_table.open()->id();
  const std::shared_ptr<MatchQueues> reopened = context_table.open();
  CHECK(context_table.find(closed) == nullptr);
  CHECK(context_table.find(reopened->id()) == reopened.get());
}

}  // namespace
}  // namespace weft::pml
