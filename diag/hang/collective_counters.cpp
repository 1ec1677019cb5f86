#include "diag/hang/collective_counters.hpp"

#include <utility>

#include "base/text.hpp"

namespace weft::hang {
namespace {

constexpr std::size_t most_closed_comm_counters = 32;

}  // namespace

CommCounter::CommCounter(CollectiveCounters& collective_counters, CommunicatorId id,
                         std::function<std::string()> label)
    : collective_counters_{collective_counters}, id_{id}, label_{std::move(label)} {
  const std::scoped_lock lock{collective_counters_.mutex_};
  collective_counters_.open_.push_back(*this);
}

CommCounter::~CommCounter() {
  const std::scoped_lock lock{collective_counters_.mutex_};
  unlink();
  if (collective_counters_.lately_closed_.size() == most_closed_comm_counters) {
    collective_counters_.lately_closed_.pop_front();
  }
  collective_counters_.lately_closed_.push_back(counts());
}

CommCounts CommCounter::counts() const {
  return {id_, blocking_, others_, std::string_view{latest_blocking_}};
}

std::string CollectiveCounters::title_of(const Collective& collective) const {
  const std::scoped_lock lock{mutex_};
  const CommCounter* comm_counter = open_.first();
  while (comm_counter != nullptr && comm_counter->id_ != collective.communicator) {
    comm_counter = open_.after(*comm_counter);
  }
  return base::format("{}collective {} on {}", collective.blocking ? "" : "nonblocking ",
                      collective.number,
                      comm_counter ? comm_counter->label_() : "a freed communicator");
}

void CollectiveCounters::copy_into(RankState& rank_state) const {
  const std::scoped_lock lock{mutex_};
  for (const CommCounts& counts : lately_closed_) {
    rank_state.communicators.add(counts);
  }
  for (const CommCounter* comm_counter = open_.first(); comm_counter != nullptr;
       comm_counter = open_.after(*comm_counter)) {
    rank_state.communicators.add(comm_counter->counts());
  }
}

}  // namespace weft::hang
