#include "runtime/watchdog_setup.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/error.hpp"
#include "diag/hang/watchdog.hpp"

namespace weft::runtime {
namespace {

constexpr std::string_view status_key = "hang.status";

}  // namespace

WatchdogSetup::WatchdogSetup(boot::Job& job, base::DescriptorServer& descriptors)
    : job_{job}, segment_{descriptors, hang::NodeStatus::bytes_for(job.ranks_on_node())} {}

void WatchdogSetup::publish() {
  job_.modex_put(status_key, base::bytes_of(segment_.key()));
}

std::unique_ptr<hang::Watchdog> WatchdogSetup::start_watchdog(const base::Settings& settings,
                                                              hang::WaitTracker& wait_tracker) {
  hang::LocalRanks local_ranks{.host = job_.host_name(job_.self()),
                               .own_rank = static_cast<int>(job_.self()),
                               .job_size = job_.job_size()};
  if (job_.is_job_wired_up()) {
    add_node(local_ranks);
  } else {
    local_ranks.ranks = {local_ranks.own_rank};
  }
  return std::make_unique<hang::Watchdog>(settings, wait_tracker, std::move(local_ranks),
                                          [&job = job_](int code) { job.abort(code, ""); });
}

void WatchdogSetup::add_node(hang::LocalRanks& local_ranks) {
  for (const std::uint32_t rank : job_.local_ranks()) {
    if (job_.shares_memory_with(boot::Peer{rank})) {
      local_ranks.ranks.push_back(static_cast<int>(rank));
    }
  }
  std::ranges::sort(local_ranks.ranks);
  const auto modex_entry =
      job_.modex_get(static_cast<boot::Peer>(local_ranks.ranks.front()), status_key);
  if (!modex_entry || modex_entry->size() != sizeof(base::SegmentKey)) {
    base::fail(MPI_ERR_OTHER, "rank {} runs another version of Weft", local_ranks.ranks.front());
  }
  local_ranks.status = base::read_as<base::SegmentKey>(*modex_entry);
  if (local_ranks.ranks.front() == local_ranks.own_rank) {
    segment_.reserve(0, segment_.key().bytes);
  }
}

}  // namespace weft::runtime
