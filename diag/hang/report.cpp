#include "diag/hang/report.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "base/rank_list.hpp"
#include "base/text.hpp"

namespace weft::hang {
namespace {

constexpr std::size_t most_stacks_shown = 8;

constexpr auto obstacles = std::to_array<std::pair<WaitFlag, std::string_view>>({
    {threads, "other threads may call MPI"},
    {network, "messages may be on their way in the network"},
    {outside_work, "GPU work or a transfer is under way"},
    {file_work, "file work is under way"},
    {other_job, "another job is connected or awaited"},
    {generalized_request, "a generalized request is pending"},
});

// Texts with the ranks that each holds for, in the order of their first ranks.
class Groups {
 public:
  void add(std::string_view text, int rank) {
    const auto [entry, is_new] = positions_.try_emplace(std::string{text}, groups_.size());
    if (is_new) {
      groups_.emplace_back(text, std::vector<int>{});
    }
    groups_[entry->second].second.push_back(rank);
  }

  std::size_t size() const { return groups_.size(); }
  auto begin() const { return groups_.begin(); }
  auto end() const { return groups_.end(); }

 private:
  std::map<std::string, std::size_t> positions_;
  std::vector<std::pair<std::string, std::vector<int>>> groups_;
};

template <class Items, class Condition>
auto find_among(const Items& items, Condition condition) {
  const auto found = std::ranges::find_if(items, condition);
  return found == items.end() ? nullptr : &*found;
}

auto key_of(const PendingCollective& collective) {
  return std::tuple{collective.communicator, collective.blocking, collective.number};
}

// Which ranks have not entered one collective, and with which call the others entered it.
class MissingRanks {
 public:
  explicit MissingRanks(const PendingCollective& collective) : collective_{collective} {}

  void add(int rank, const RankState& rank_state) {
    const PendingCollective* present =
        find_among(rank_state.collectives.items(),
                   [&](const auto& each) { return key_of(each) == key_of(collective_); });
    const CommCounts* counts = find_among(rank_state.communicators.items(), [&](const auto& each) {
      return each.communicator == collective_.communicator;
    });
    if (present != nullptr) {
      calls_.add(present->call.view(), rank);
    } else if (counts != nullptr) {
      add_member_elsewhere(rank, *counts);
    }
  }

  std::string to_text() const {
    std::string text;
    if (!absent_.empty()) {
      text += base::format("\n  {} {} not entered {} ({})", base::name_ranks(absent_),
                           absent_.size() == 1 ? "has" : "have", collective_.title.view(),
                           collective_.call.view());
    }
    if (!gone_.empty()) {
      text += base::format("\n  {} {} left {}", base::name_ranks(gone_),
                           gone_.size() == 1 ? "has" : "have", collective_.title.view());
    }
    if (calls_.size() > 1) {
      text += base::format("\n  the ranks disagree on {}:", collective_.title.view());
      for (const auto& [call, ranks] : calls_) {
        text += base::format(" {} called {};", base::name_ranks(ranks), call);
      }
      text.pop_back();
    }
    return text;
  }

 private:
  void add_member_elsewhere(int rank, const CommCounts& counts) {
    const std::uint64_t entered = collective_.blocking ? counts.blocking : counts.others;
    if (entered < collective_.number) {
      absent_.push_back(rank);
    } else if (collective_.blocking) {
      gone_.push_back(rank);
      if (entered == collective_.number) {
        calls_.add(counts.latest_blocking.view(), rank);
      }
    }
  }

  const PendingCollective& collective_;
  std::vector<int> absent_;
  std::vector<int> gone_;
  Groups calls_;
};

std::string describe_missing_ranks(const PendingCollective& collective,
                                   std::span<const ReportEntry> report_entries) {
  MissingRanks missing{collective};
  for (const ReportEntry& report_entry : report_entries) {
    if (report_entry.rank_state != nullptr) {
      missing.add(report_entry.rank, *report_entry.rank_state);
    }
  }
  return missing.to_text();
}

std::string indented(std::string_view lines) {
  std::string text;
  for (const std::string_view line : base::split(lines, "\n")) {
    text += base::format("\n    {}", line);
  }
  return text;
}

}  // namespace

std::string describe_ranks(std::span<const ReportEntry> report_entries) {
  Groups groups;
  for (const ReportEntry& report_entry : report_entries) {
    if (report_entry.rank_state != nullptr) {
      groups.add(report_entry.rank_state->doing.view(), report_entry.rank);
    } else {
      groups.add(report_entry.is_stopped ? "stopped, as by a debugger" : "no answer",
                 report_entry.rank);
    }
  }
  std::string text;
  for (const auto& [doing, ranks] : groups) {
    text += base::format("\n  {}: {}", base::name_ranks(ranks), doing);
  }
  return text;
}

std::string describe_collectives(std::span<const ReportEntry> report_entries) {
  std::string text;
  std::set<decltype(key_of(PendingCollective{}))> described;
  for (const ReportEntry& report_entry : report_entries) {
    if (report_entry.rank_state == nullptr) {
      continue;
    }
    for (const PendingCollective& collective : report_entry.rank_state->collectives.items()) {
      if (described.insert(key_of(collective)).second) {
        text += describe_missing_ranks(collective, report_entries);
      }
    }
  }
  return text;
}

std::string describe_obstacles_to_proof(std::span<const ReportEntry> report_entries) {
  std::string text;
  for (const auto& [wait_flag, obstacle] : obstacles) {
    std::vector<int> ranks;
    for (const ReportEntry& report_entry : report_entries) {
      if (report_entry.rank_state != nullptr &&
          (report_entry.rank_state->wait_flags & wait_flag) != 0) {
        ranks.push_back(report_entry.rank);
      }
    }
    if (!ranks.empty()) {
      text += base::format("\n  on {}, {}", base::name_ranks(ranks), obstacle);
    }
  }
  return text;
}

std::string describe_stacks(std::span<const ReportEntry> report_entries) {
  Groups groups;
  for (const ReportEntry& report_entry : report_entries) {
    if (!report_entry.stack.empty()) {
      groups.add(report_entry.stack, report_entry.rank);
    }
  }
  std::string text;
  std::size_t shown = 0;
  for (const auto& [stack, ranks] : groups) {
    if (shown++ == most_stacks_shown) {
      return base::format("{}\n  and {} more", text, groups.size() - most_stacks_shown);
    }
    text += base::format("\n  {}:{}", base::name_ranks(ranks), indented(stack));
  }
  return text;
}

}  // namespace weft::hang
