#include "diag/profile/report.hpp"

#include <algorithm>
#include <numeric>
#include <string_view>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace weft::profile {
namespace {

constexpr std::size_t most_ranks_listed = 8;

std::string in_time_units(base::Nanoseconds time) {
  const auto in = [time](base::Nanoseconds unit) {
    return static_cast<double>(time) / static_cast<double>(unit);
  };
  if (time >= base::second) {
    return base::format("{:.2f} s", in(base::second));
  }
  if (time >= base::millisecond) {
    return base::format("{:.1f} ms", in(base::millisecond));
  }
  return base::format("{:.1f} us", in(base::microsecond));
}

std::string in_byte_units(std::uint64_t bytes) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < base::kibibyte) {
    return base::format("{} B", bytes);
  }
  double amount = static_cast<double>(bytes) / base::kibibyte;
  std::size_t unit = 0;
  for (; amount >= base::kibibyte; ++unit) {
    amount /= base::kibibyte;
  }
  return base::format("{:.1f} {}", amount, units[unit]);
}

std::string table_row(std::string_view name, std::string_view first, std::string_view second,
                      std::string_view third = "", std::string_view remark = "") {
  const std::string row =
      base::format("{:<32} {:>12} {:>12} {:>12}  {}", name, first, second, third, remark);
  return base::format("\n  {}", base::trim(row));
}

std::string totals_row(std::string_view name, const Totals& totals, std::string_view remark = "") {
  return table_row(name, std::to_string(totals.count), in_byte_units(totals.bytes),
                   in_time_units(totals.time), remark);
}

}  // namespace

Summary Summary::of(const Snapshot& gain, int ranks) {
  Summary summary{.overall = {.elapsed = gain.elapsed,
                              .in_calls = gain.in_calls,
                              .waiting = std::reduce(gain.waiting.begin(), gain.waiting.end()),
                              .paths = gain.paths},
                  .calls = gain.calls};
  std::vector<Wait> waits;
  for (std::size_t peer = 0; peer < std::min<std::size_t>(gain.waiting.size(), ranks); ++peer) {
    waits.push_back({peer, gain.waiting[peer]});
  }
  std::ranges::partial_sort_copy(waits, summary.overall.longest_waits, std::greater{}, &Wait::time,
                                 &Wait::time);
  return summary;
}

void Report::add(int rank, const Summary& summary) {
  const Summary::Overall& overall = summary.overall;
  longest_elapsed_ = std::max(longest_elapsed_, overall.elapsed);
  elapsed_ += overall.elapsed;
  in_calls_ += overall.in_calls;
  ranks_[rank].rank = rank;
  ranks_[rank].waiting = overall.waiting;
  for (const Summary::Wait& wait : overall.longest_waits) {
    ranks_.at(wait.peer).waited_for += wait.time;
  }
  for (std::size_t path = 0; path < path_count; ++path) {
    paths_[path] += overall.paths[path];
  }
  for (std::size_t index = 0; index < calls_.size(); ++index) {
    CallRow& row = calls_[index];
    const Totals& own = summary.calls[index];
    row.call = static_cast<Call>(index);
    row.totals += own;
    if (own.time > row.longest) {
      row.longest = own.time;
      row.longest_rank = rank;
    }
  }
}

std::string Report::text(const std::function<std::string(int rank)>& host_of) const {
  const double share =
      static_cast<double>(in_calls_) / std::max(1.0, static_cast<double>(elapsed_));
  return base::format(
      "report: {} rank{} ran for {}, {:.1f}% of it in MPI. Figures are sums over the ranks.{}{}{}",
      ranks_.size(), ranks_.size() == 1 ? "" : "s", in_time_units(longest_elapsed_), 100 * share,
      calls_table(), paths_table(), ranks_table(host_of));
}

std::string Report::calls_table() const {
  std::vector<CallRow> rows = calls_;
  std::erase_if(rows, [](const CallRow& row) { return row.totals.count == 0; });
  std::ranges::sort(rows, std::greater{}, [](const CallRow& row) { return row.totals.time; });
  std::string table = "\n" + table_row("call", "calls", "bytes", "time", "most on one rank");
  for (const CallRow& row : rows) {
    table += totals_row(name_of(row.call), row.totals,
                        base::format("{} (rank {})", in_time_units(row.longest), row.longest_rank));
  }
  return table;
}

std::string Report::paths_table() const {
  std::string rows;
  for (std::size_t path = 0; path < path_count; ++path) {
    if (paths_[path].count != 0) {
      rows += totals_row(path_names[path].title, paths_[path]);
    }
  }
  return rows.empty() ? "" : "\n" + table_row("path", "transfers", "bytes", "time") + rows;
}

// A rank that only passes a delay on has waited as long as it was waited for, and so sorts low.
std::string Report::ranks_table(const std::function<std::string(int rank)>& host_of) const {
  std::vector<RankRow> rows = ranks_;
  std::erase_if(rows, [](const RankRow& row) { return row.waited_for == 0; });
  std::ranges::sort(rows, std::greater{},
                    [](const RankRow& row) { return row.waited_for - row.waiting; });
  rows.resize(std::min(rows.size(), most_ranks_listed));
  std::string table =
      rows.empty() ? "" : "\n" + table_row("waited for", "by others", "its own wait");
  for (const RankRow& row : rows) {
    table += table_row(base::format("rank {} on {}", row.rank, host_of(row.rank)),
                       in_time_units(row.waited_for), in_time_units(row.waiting));
  }
  return table;
}

}  // namespace weft::profile
