// The summary of a whole job that WEFT_REPORT asks for.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "diag/profile/counters.hpp"

namespace weft::profile {

// One rank's share. Its size does not grow with the job, and its parts can be sent as they are.
struct Summary {
  // Waits for peers beyond the job's `ranks` count only towards the total.
  static Summary of(const Snapshot& gain, int ranks);

  struct Wait {
    std::size_t peer = 0;
    base::Nanoseconds time = 0;
  };

  struct Overall {
    base::Nanoseconds elapsed = 0;
    base::Nanoseconds in_calls = 0;
    base::Nanoseconds waiting = 0;
    std::array<Totals, path_count> paths;
    std::array<Wait, 64> longest_waits;
  };

  Overall overall;
  std::vector<Totals> calls{call_names().size()};
};

class Report {
 public:
  explicit Report(int ranks) : ranks_(ranks) {}

  void add(int rank, const Summary& summary);

  // Several lines, without an ending newline.
  std::string text(const std::function<std::string(int rank)>& host_of) const;

 private:
  struct CallRow {
    Call call{};
    Totals totals;
    base::Nanoseconds longest = 0;  // The time of the rank that spent most.
    int longest_rank = 0;
  };

  struct RankRow {
    int rank = 0;
    base::Nanoseconds waited_for = 0;
    base::Nanoseconds waiting = 0;
  };

  std::string calls_table() const;
  std::string paths_table() const;
  std::string ranks_table(const std::function<std::string(int rank)>& host_of) const;

  std::vector<RankRow> ranks_;
  std::vector<CallRow> calls_{call_names().size()};
  std::array<Totals, path_count> paths_;
  base::Nanoseconds longest_elapsed_ = 0;
  base::Nanoseconds elapsed_ = 0;
  base::Nanoseconds in_calls_ = 0;
};

}  // namespace weft::profile
