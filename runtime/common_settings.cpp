#include "runtime/common_settings.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "base/text.hpp"
#include "coll/resources.hpp"

namespace weft::runtime {
namespace {

constexpr std::string_view common_settings_key = "runtime.common_settings";

constexpr std::array common_setting_names{"WEFT_CHECK", "WEFT_REPORT", "WEFT_TRACE"};
using CommonSwitches = std::array<bool, common_setting_names.size()>;

CommonSwitches switches_in(const base::Settings& settings) {
  return {settings.check, settings.report, !settings.trace.empty()};
}

}  // namespace

void publish_common_settings(const base::Settings& settings, boot::PeerTable& peer_table) {
  peer_table.modex_put(common_settings_key, base::bytes_of(switches_in(settings)));
  peer_table.modex_put(coll::Resources::stage_limit_key, base::bytes_of(settings.coll_stage_limit));
}

void require_common_settings(const base::Settings& settings, boot::Job& job,
                             const boot::Ranks& ranks) {
  const std::size_t rank = boot::index_of(job.self());
  if (rank == ranks.front()) {
    return;
  }
  const std::uint32_t previous = *(std::ranges::lower_bound(ranks, rank) - 1);
  const CommonSwitches own = switches_in(settings);
  const auto theirs = base::read_as<CommonSwitches>(
      job.modex_get(boot::Peer{previous}, common_settings_key).value());
  for (std::size_t index = 0; index < own.size(); ++index) {
    if (own[index] != theirs[index]) {
      job.abort(EXIT_FAILURE,
                base::format("{} is {} for rank {} but {} for rank {}; give every rank the same",
                             common_setting_names[index], own[index] ? "on" : "off", rank,
                             theirs[index] ? "on" : "off", previous));
    }
  }
}

}  // namespace weft::runtime
