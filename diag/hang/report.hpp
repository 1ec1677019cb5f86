// The text of a hang report, from what the ranks of a node have said.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "diag/hang/rank_state.hpp"

namespace weft::hang {

// Lists of these are in the order of the ranks.
struct ReportEntry {
  int rank = 0;
  const RankState* rank_state = nullptr;  // Null if the rank did not answer.
  bool is_stopped = false;
  std::string_view stack;
};

// Each returns indented lines that begin with a line break, and groups the ranks that say the same.
std::string describe_ranks(std::span<const ReportEntry> report_entries);
std::string describe_collectives(std::span<const ReportEntry> report_entries);
std::string describe_obstacles_to_proof(std::span<const ReportEntry> report_entries);
std::string describe_stacks(std::span<const ReportEntry> report_entries);

}  // namespace weft::hang
