#include "topo/ring.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>

namespace weft::topo {
namespace {

// Enough for every order of nine GPUs, and a few milliseconds at most.
constexpr int most_search_steps = 200'000;

// Any NVLink is cheaper than any path over PCI, and more links are cheaper than fewer.
int cost_of(Distance distance) {
  constexpr unsigned most_links = 1000;
  return static_cast<int>(static_cast<unsigned>(distance.path) * most_links -
                          std::min(distance.nvlinks, most_links));
}

// A ring runs at the pace of its worst hop.
struct RingCost {
  int worst = 0;
  std::int64_t total = 0;

  RingCost with(int hop) const { return {std::max(worst, hop), total + hop}; }
  auto operator<=>(const RingCost&) const = default;
};

// Branch and bound, trying the cheapest next hop first.
class RingSearch {
 public:
  explicit RingSearch(const std::vector<const Gpu*>& gpus)
      : gpus_{gpus}, order_(gpus.size()), costs_(gpus.size()) {
    for (std::size_t from = 0; from < gpus.size(); ++from) {
      for (const Gpu* to : gpus) {
        costs_[from].push_back(cost_of(distance_between(*gpus[from], *to)));
      }
    }
    std::iota(order_.begin(), order_.end(), 0);
    best_order_ = order_;
    for (std::size_t from = 0; from < gpus.size(); ++from) {
      best_cost_ = best_cost_.with(costs_[from][(from + 1) % gpus.size()]);
    }
  }

  std::vector<const Gpu*> run() {
    extend(1, {});
    std::vector<const Gpu*> ring;
    ring.reserve(gpus_.size());
    for (const std::size_t gpu : best_order_) {
      ring.push_back(gpus_[gpu]);
    }
    return ring;
  }

 private:
  // The first `placed` of order_ are fixed, at `cost`.
  void extend(std::size_t placed, RingCost cost) {
    if (cost >= best_cost_ || ++steps_ > most_search_steps) {
      return;
    }
    const std::vector<int>& onward = costs_[order_[placed - 1]];
    if (placed == order_.size()) {
      if (const RingCost closed = cost.with(onward[0]); closed < best_cost_) {
        best_cost_ = closed;
        best_order_ = order_;
      }
      return;
    }
    const auto rest = order_.begin() + static_cast<std::ptrdiff_t>(placed);
    std::vector<std::size_t> candidates{rest, order_.end()};
    std::ranges::sort(candidates, {}, [&](std::size_t gpu) { return std::pair{onward[gpu], gpu}; });
    for (const std::size_t next : candidates) {
      std::iter_swap(rest, std::find(rest, order_.end(), next));
      extend(placed + 1, cost.with(onward[next]));
    }
  }

  const std::vector<const Gpu*>& gpus_;
  std::vector<std::size_t> order_;
  std::vector<std::vector<int>> costs_;
  std::vector<std::size_t> best_order_;
  RingCost best_cost_;
  int steps_ = 0;
};

}  // namespace

std::vector<int> ring_order(std::span<const Gpu> gpus) {
  if (gpus.empty()) {
    return {};
  }
  const auto address_of = [](const Gpu* gpu) { return gpu->slot.address; };
  std::vector<const Gpu*> distinct;
  for (const Gpu& gpu : gpus) {
    if (std::ranges::find(distinct, gpu.slot.address, address_of) == distinct.end()) {
      distinct.push_back(&gpu);
    }
  }
  std::vector<int> ranks;
  for (const Gpu* stop : RingSearch{distinct}.run()) {
    for (int rank = 0; rank < std::ssize(gpus); ++rank) {
      if (gpus[rank].slot.address == stop->slot.address) {
        ranks.push_back(rank);
      }
    }
  }
  return ranks;
}

}  // namespace weft::topo
