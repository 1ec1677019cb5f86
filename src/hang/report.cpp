#include "hang/report.hpp"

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

constexpr auto obstacles = std::to_array<std::pair<Trait, std::string_view>>({
    {threads, "other threads may call MPI"},
    {network, "messages may be on their way in UCX"},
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

auto key_of(const Attendance& collective) {
  return std::tuple{collective.communicator, collective.blocking, collective.number};
}

// Who has not come to one collective, and with which call the others came.
class RollCall {
 public:
  explicit RollCall(const Attendance& collective) : collective_{collective} {}

  void add(int rank, const Account& account) {
    const Attendance* present = find_among(account.collectives.items(), [&](const auto& each) {
      return key_of(each) == key_of(collective_);
    });
    const Entries* entries = find_among(account.communicators.items(), [&](const auto& each) {
      return each.communicator == collective_.communicator;
    });
    if (present != nullptr) {
      calls_.add(present->call.view(), rank);
    } else if (entries != nullptr) {
      add_member_elsewhere(rank, *entries);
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
  void add_member_elsewhere(int rank, const Entries& entries) {
    const std::uint64_t entered = collective_.blocking ? entries.blocking : entries.others;
    if (entered < collective_.number) {
      absent_.push_back(rank);
    } else if (collective_.blocking) {
      gone_.push_back(rank);
      if (entered == collective_.number) {
        calls_.add(entries.latest_blocking.view(), rank);
      }
    }
  }

  const Attendance& collective_;
  std::vector<int> absent_;
  std::vector<int> gone_;
  Groups calls_;
};

std::string call_the_roll(const Attendance& collective, std::span<const Statement> statements) {
  RollCall roll{collective};
  for (const Statement& statement : statements) {
    if (statement.account != nullptr) {
      roll.add(statement.rank, *statement.account);
    }
  }
  return roll.to_text();
}

std::string indented(std::string_view lines) {
  std::string text;
  for (const std::string_view line : base::split(lines, "\n")) {
    text += base::format("\n    {}", line);
  }
  return text;
}

}  // namespace

std::string describe_ranks(std::span<const Statement> statements) {
  Groups groups;
  for (const Statement& statement : statements) {
    if (statement.account != nullptr) {
      groups.add(statement.account->doing.view(), statement.rank);
    } else {
      groups.add(statement.is_stopped ? "stopped, as by a debugger" : "no answer", statement.rank);
    }
  }
  std::string text;
  for (const auto& [doing, ranks] : groups) {
    text += base::format("\n  {}: {}", base::name_ranks(ranks), doing);
  }
  return text;
}

std::string describe_collectives(std::span<const Statement> statements) {
  std::string text;
  std::set<decltype(key_of(Attendance{}))> described;
  for (const Statement& statement : statements) {
    if (statement.account == nullptr) {
      continue;
    }
    for (const Attendance& collective : statement.account->collectives.items()) {
      if (described.insert(key_of(collective)).second) {
        text += call_the_roll(collective, statements);
      }
    }
  }
  return text;
}

std::string describe_obstacles_to_proof(std::span<const Statement> statements) {
  std::string text;
  for (const auto& [trait, obstacle] : obstacles) {
    std::vector<int> ranks;
    for (const Statement& statement : statements) {
      if (statement.account != nullptr && (statement.account->traits & trait) != 0) {
        ranks.push_back(statement.rank);
      }
    }
    if (!ranks.empty()) {
      text += base::format("\n  on {}, {}", base::name_ranks(ranks), obstacle);
    }
  }
  return text;
}

std::string describe_stacks(std::span<const Statement> statements) {
  Groups groups;
  for (const Statement& statement : statements) {
    if (!statement.stack.empty()) {
      groups.add(statement.stack, statement.rank);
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
