#include "hang/ledger.hpp"

#include <utility>

#include "base/text.hpp"

namespace weft::hang {
namespace {

constexpr std::size_t most_closed_tallies = 32;

}  // namespace

Tally::Tally(Ledger& ledger, CommunicatorId id, std::function<std::string()> label)
    : ledger_{ledger}, id_{id}, label_{std::move(label)} {
  const std::scoped_lock lock{ledger_.mutex_};
  ledger_.open_.push_back(*this);
}

Tally::~Tally() {
  const std::scoped_lock lock{ledger_.mutex_};
  unlink();
  if (ledger_.lately_closed_.size() == most_closed_tallies) {
    ledger_.lately_closed_.pop_front();
  }
  ledger_.lately_closed_.push_back(entries());
}

Entries Tally::entries() const {
  return {id_, blocking_, others_, std::string_view{latest_blocking_}};
}

std::string Ledger::title_of(const Collective& collective) const {
  const std::scoped_lock lock{mutex_};
  const Tally* tally = open_.first();
  while (tally != nullptr && tally->id_ != collective.communicator) {
    tally = open_.after(*tally);
  }
  return base::format("{}collective {} on {}", collective.blocking ? "" : "nonblocking ",
                      collective.number, tally ? tally->label_() : "a freed communicator");
}

void Ledger::copy_into(Account& account) const {
  const std::scoped_lock lock{mutex_};
  for (const Entries& entries : lately_closed_) {
    account.communicators.add(entries);
  }
  for (const Tally* tally = open_.first(); tally != nullptr; tally = open_.after(*tally)) {
    account.communicators.add(tally->entries());
  }
}

}  // namespace weft::hang
