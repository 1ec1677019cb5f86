// A barrier among ranks of one job. It goes through their launcher, and so needs no transport.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/cpu.hpp"
#include "base/immovable.hpp"

namespace weft::boot {

// Some ranks of this process's job, in ascending order.
using Ranks = std::vector<std::uint32_t>;

// Constructing a Fence enters it. A process is in one fence at a time for each set of ranks.
class Fence : base::Immovable {
 public:
  // A value that each rank has committed, and that all can fetch after the fence.
  struct Values {
    std::string key;
    Ranks local_ranks;              // All those of this host.
    bool follows_finalize = false;  // So some ranks may be connecting to the launcher anew.
  };

  // Without values, the ranks must be the whole job.
  Fence(std::string job, int job_size, Ranks ranks, std::optional<Values> values = {});

  // Both throw if the fence has failed. The second sleeps until it has ended.
  bool has_ended();
  void wait();

 private:
  struct Outcome;

  bool is_whole_job() const { return std::ssize(ranks_) == job_size_; }
  bool is_emulated() const;
  bool is_local(std::uint32_t rank) const;
  void take_next_step();
  void take_answer();
  void enter();
  void ask_for_value();

  std::string job_;
  int job_size_;
  Ranks ranks_;
  std::optional<Values> values_;
  std::size_t attempts_ = 0;
  Ranks awaited_;  // Their values must be there before this rank goes on.
  base::Nanoseconds next_query_ = 0;
  std::shared_ptr<Outcome> outcome_;  // PMIx's thread may write it after the fence is destroyed.
};

}  // namespace weft::boot
