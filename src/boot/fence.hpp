// A barrier among ranks of one job. It goes through their launcher, and so needs no transport.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/cpu.hpp"
#include "base/immovable.hpp"

namespace weft::boot {

// Some ranks of this process's job, in ascending order.
using Ranks = std::vector<std::uint32_t>;

// Constructing one enters it. A process is in one fence at a time for each set of ranks.
class Fence : base::Immovable {
 public:
  // With a `key`, which each rank has committed, all can then fetch each other's values. Without
  // one, the ranks must be the whole job.
  Fence(std::string job, int job_size, Ranks ranks, std::string key = {});

  // Both throw if the fence has failed. The second sleeps until it has ended.
  bool has_ended();
  void wait();

 private:
  struct Outcome;

  bool is_whole_job() const { return std::ssize(ranks_) == job_size_; }
  bool is_emulated() const;
  void enter();
  bool has_all_values();
  void ask_for_value();

  std::string job_;
  int job_size_;
  Ranks ranks_;
  std::string key_;
  std::size_t attempts_ = 0;
  std::size_t values_found_ = 0;
  base::Nanoseconds next_question_ = 0;
  std::shared_ptr<Outcome> outcome_;  // PMIx's thread may write it after the fence is destroyed.
};

}  // namespace weft::boot
