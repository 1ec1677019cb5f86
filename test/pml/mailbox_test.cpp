#include "pml/mailbox.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <memory>
#include <random>
#include <vector>

#include "support/catch.hpp"

namespace weft::pml {
namespace {

const Tag own_tag = internal_tag(Purpose::collective, 1);

bool matches(Pattern pattern, Pattern envelope) {
  const bool tag_matches =
      pattern.tag == envelope.tag || (pattern.tag == any_tag && envelope.tag != own_tag);
  return tag_matches && (pattern.source == envelope.source || pattern.source == any_source);
}

// A mailbox beside two plain lists that are searched from the front, as the standard describes.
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
    const Receive* found = mailbox_->match_receive(envelope);
    if (expected != posted_.end()) {
      REQUIRE(found == &expected->receive);
      posted_.erase(expected);
      return;
    }
    REQUIRE(found == nullptr);
    auto message = std::make_unique<Message>();
    message->status = {envelope.source, envelope.tag};
    held_.push_back(message.get());
    mailbox_->hold(std::move(message));
  }

  void post() {
    Pattern pattern = random_envelope();
    pattern.source = random_() % 6 == 0 ? any_source : pattern.source;
    pattern.tag = random_() % 6 == 0 ? any_tag : pattern.tag;
    const auto expected = std::ranges::find_if(held_, [&](const Message* message) {
      return matches(pattern, {message->status.source, message->status.tag});
    });
    Message* found = mailbox_->find_message(pattern);
    if (expected != held_.end()) {
      REQUIRE(found == *expected);
      held_.erase(expected);
      mailbox_->take(*found);
      return;
    }
    REQUIRE(found == nullptr);
    Posted& posted = posted_.emplace_back();
    posted.pattern = pattern;
    mailbox_->post(posted.receive, pattern);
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
  Mailboxes mailboxes_;
  std::shared_ptr<Mailbox> mailbox_ = mailboxes_.open();
  std::list<Posted> posted_;
  std::vector<const Message*> held_;
};

TEST_CASE("a mailbox matches what a search of plain lists would") {
  for (unsigned seed = 1; seed <= 30; ++seed) {
    INFO("seed " << seed);
    Model model{seed};
    for (int step = 0; step < 1500; ++step) {
      model.step();
    }
  }
}

TEST_CASE("a cancel finds the newest held message of its send, and no other") {
  Mailboxes mailboxes;
  const std::shared_ptr<Mailbox> mailbox = mailboxes.open();
  // Nothing may follow these pointers.
  std::array<char, 2> places{};
  auto* const send = reinterpret_cast<Outgoing*>(&places.front());
  auto* const other_send = reinterpret_cast<Outgoing*>(&places.back());
  const Pattern envelope{1, Tag{5}};
  const auto hold = [&](Outgoing* outgoing) {
    auto message = std::make_unique<Message>();
    message->status = {envelope.source, envelope.tag};
    message->handshake.emplace(Terms{}).outgoing = outgoing;
    Message* const held = message.get();
    mailbox->hold(std::move(message));
    return held;
  };

  // The second round starts from a mailbox that has been emptied.
  for (int round = 0; round < 2; ++round) {
    Message* const ended = hold(send);
    CHECK(mailbox->find_announced(envelope, other_send) == nullptr);
    Message* const current = hold(send);
    Message* const other = hold(other_send);
    CHECK(mailbox->find_announced(envelope, send) == current);
    CHECK(mailbox->find_announced({2, envelope.tag}, send) == nullptr);
    CHECK(mailbox->find_announced({envelope.source, Tag{6}}, send) == nullptr);

    mailbox->take(*ended);
    CHECK(mailbox->find_announced(envelope, send) == current);
    mailbox->take(*current);
    CHECK(mailbox->find_announced(envelope, send) == nullptr);
    CHECK(mailbox->find_announced(envelope, other_send) == other);
    mailbox->take(*other);
  }
}

TEST_CASE("a closed mailbox's id does not lead to the next user of its slot") {
  Mailboxes mailboxes;
  const MailboxId closed = mailboxes.open()->id();
  const std::shared_ptr<Mailbox> reopened = mailboxes.open();
  CHECK(mailboxes.find(closed) == nullptr);
  CHECK(mailboxes.find(reopened->id()) == reopened.get());
}

}  // namespace
}  // namespace weft::pml
