#include "runtime/status_offer.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/error.hpp"
#include "hang/watch.hpp"

namespace weft::runtime {
namespace {

constexpr std::string_view status_key = "hang.status";

}  // namespace

StatusOffer::StatusOffer(boot::Job& job, base::DescriptorServer& descriptors)
    : job_{job}, segment_{descriptors, hang::NodeStatus::bytes_for(job.ranks_on_node())} {}

void StatusOffer::publish() {
  job_.publish(status_key, base::bytes_of(segment_.key()));
}

std::unique_ptr<hang::Watch> StatusOffer::start_watch(const base::Settings& settings,
                                                      hang::Lookout& lookout) {
  hang::Neighbourhood around{.host = job_.host_name(job_.self()),
                             .own_rank = static_cast<int>(job_.self()),
                             .job_size = job_.job_size()};
  if (job_.has_met_all()) {
    add_node(around);
  } else {
    around.ranks = {around.own_rank};
  }
  return std::make_unique<hang::Watch>(settings, lookout, std::move(around),
                                       [&job = job_](int code) { job.abort(code, ""); });
}

void StatusOffer::add_node(hang::Neighbourhood& around) {
  for (const std::uint32_t rank : job_.neighbours()) {
    if (job_.shares_memory_with(boot::Peer{rank})) {
      around.ranks.push_back(static_cast<int>(rank));
    }
  }
  std::ranges::sort(around.ranks);
  const auto card = job_.card_of(static_cast<boot::Peer>(around.ranks.front()), status_key);
  if (!card || card->size() != sizeof(base::SegmentKey)) {
    base::fail(MPI_ERR_OTHER, "rank {} runs another version of Weft", around.ranks.front());
  }
  around.status = base::read_as<base::SegmentKey>(*card);
  if (around.ranks.front() == around.own_rank) {
    segment_.reserve(0, segment_.key().bytes);
  }
}

}  // namespace weft::runtime
