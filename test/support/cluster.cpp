#include "support/cluster.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/error.hpp"
#include "datatype/kernels.hpp"

namespace weft::test {
namespace {

std::vector<pml::Address> world_members(const boot::PeerTable& peer_table) {
  std::vector<pml::Address> members(static_cast<std::size_t>(peer_table.job_size()));
  std::uint32_t rank = 0;
  for (pml::Address& member : members) {
    member = {boot::Peer{rank++}, pml::world_context_id};
  }
  return members;
}

}  // namespace

ClusterRank::ClusterRank(int rank, base::Settings settings, MemoryJob& job, MemoryNetwork& network)
    : settings_{std::move(settings)},
      gpu_contexts_{settings_, datatype::kernels(), scheduler_},
      peer_table_{job, rank},
      transport_{network, peer_table_.self(), dispatcher_},
      pml_{settings_, scheduler_, peer_table_, dispatcher_,
           [this](boot::Peer /*peer*/) { return btl::Route{.packets = &transport_}; }},
      world_{pml_, pml_.well_known_match_queues(pml::world_context_id), rank,
             world_members(peer_table_)} {}

Cluster::Cluster(const ClusterOptions& options)
    : faults_{options.faults},
      deadlock_timeout_{options.deadlock_timeout},
      network_{options.ranks, options.faults, options.seed} {
  for (int rank = 0; rank < options.ranks; ++rank) {
    job_.nodes.push_back(options.node_of(rank));
  }
  for (int rank = 0; rank < options.ranks; ++rank) {
    ranks_.push_back(std::make_unique<ClusterRank>(rank, options.settings, job_, network_));
    poll_order_.push_back(ranks_.back().get());
  }
}

Cluster::~Cluster() {
  abandon();
}

void Cluster::run(const Program& program) {
  network_.reset_traffic();
  first_round_ = network_.round() + 1;
  running_.assign(ranks_.size(), true);
  running_count_ = size();
  for (const auto& rank : ranks_) {
    rank->scheduler().detach(run_on(*rank, program));
  }
  try {
    drive();
  } catch (...) {
    // The unfinished tasks refer to the caller's variables, which are about to go.
    abandon();
    throw;
  }
}

base::Task<> Cluster::run_on(ClusterRank& rank, const Program& program) {
  const std::uint64_t start = network_.some_later_round();
  co_await base::until([&] { return network_.round() >= start; });
  try {
    co_await program(rank);
  } catch (...) {
    if (!error_) {
      error_ = std::current_exception();
    }
  }
  running_[static_cast<std::size_t>(rank.rank())] = false;
  --running_count_;
  rounds_ = network_.round() - first_round_;
}

void Cluster::drive() {
  bool quiet = false;
  base::Nanoseconds quiet_since = 0;
  for (;;) {
    // Only a round in which no rank stalls can show that nothing is left to do.
    const int events = run_round(!quiet);
    if (error_) {
      std::rethrow_exception(std::exchange(error_, nullptr));
    }
    if (events != 0 || !network_.empty()) {
      quiet = false;
    } else if (!quiet) {
      quiet = true;
      quiet_since = base::now();
    } else if (running_count_ == 0) {
      return;
    } else if (!any_rank_polls() || base::now() - quiet_since > deadlock_timeout_) {
      report_deadlock();
    }
  }
}

int Cluster::run_round(bool allow_stalls) {
  network_.next_round();
  std::ranges::shuffle(poll_order_, network_.random());
  int events = 0;
  for (ClusterRank* rank : poll_order_) {
    if (!allow_stalls || !network_.chance(faults_.rank_stalls)) {
      events += rank->transport().progress();
      events += rank->scheduler().run(base::Thread::user);
    }
  }
  return events;
}

bool Cluster::any_rank_polls() const {
  return std::ranges::any_of(poll_order_,
                             [](ClusterRank* rank) { return rank->scheduler().polling(); });
}

void Cluster::report_deadlock() const {
  constexpr int most_listed = 16;
  std::string listed;
  int count = 0;
  for (std::size_t rank = 0; rank < running_.size() && count < most_listed; ++rank) {
    if (running_[rank]) {
      listed += base::format(" {}", rank);
      ++count;
    }
  }
  base::fail(MPI_ERR_OTHER, "deadlock: {} of {} ranks wait for ever, among them{}", running_count_,
             size(), listed);
}

void Cluster::abandon() {
  for (const auto& rank : ranks_) {
    rank->scheduler().abandon_tasks();
  }
  network_.drop_everything();
}

}  // namespace weft::test
