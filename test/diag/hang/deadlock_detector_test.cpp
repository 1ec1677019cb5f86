#include "diag/hang/deadlock_detector.hpp"

#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "support/catch.hpp"

namespace weft::hang {
namespace {

// Whether ranks that all stay in one idle epoch with these wait flags, and publish heartbeats at
// these rates, are ever taken for deadlocked.
bool proves(const std::vector<WaitFlags>& wait_flags, const std::vector<int>& heartbeats_per_scan) {
  DeadlockDetector detector{3};
  std::vector<HeartbeatSample> scan(wait_flags.size());
  for (int round = 0; round < 20; ++round) {
    for (std::size_t rank = 0; rank < scan.size(); ++rank) {
      scan[rank] = {scan[rank].count + heartbeats_per_scan[rank], {1, wait_flags[rank]}};
    }
    if (detector.observe(scan)) {
      return true;
    }
  }
  return false;
}

TEST_CASE("a deadlock needs every rank's heartbeat, and a rank that is not finalizing") {
  CHECK(proves({0, 0}, {1, 5}));
  CHECK(proves({finalizing, 0}, {1, 1}));
  CHECK_FALSE(proves({finalizing, finalizing}, {1, 1}));
  CHECK_FALSE(proves({0, 0}, {5, 0}));
}

TEST_CASE("any other wait flag of any rank stands in the way of a proof") {
  for (const WaitFlags wait_flag :
       {polling, threads, network, outside_work, file_work, other_job, generalized_request}) {
    CHECK_FALSE(proves({0, wait_flag}, {1, 1}));
    CHECK_FALSE(proves({wait_flag | finalizing, 0}, {1, 1}));
  }
}

// Ranks pass one token round. Each round of progress, each heartbeat and each sample of a scan is a
// step of its own, and a rank or the scanner may be delayed between any two for any time.
class TokenRing {
 public:
  TokenRing(int passes, unsigned seed) : passes_left_{passes}, random_{seed} {}

  // Returns whether the token was gone when a deadlock was proved.
  bool run_until_proof() {
    while (true) {
      const std::size_t runner = random_() % (ranks_.size() + 1);
      for (unsigned steps = 1 + random_() % 6; steps > 0; --steps) {
        if (runner < ranks_.size()) {
          step(runner);
        } else if (read_next_rank()) {
          return !holder_;
        }
      }
    }
  }

 private:
  struct Rank {
    HeartbeatSample shown;
    bool has_polled = false;
    bool has_moved = true;
  };

  void step(std::size_t index) {
    Rank& rank = ranks_[index];
    if (std::exchange(rank.has_polled, false)) {
      rank.shown.idle_epoch.number += std::exchange(rank.has_moved, false) ? 1 : 0;
      ++rank.shown.count;
    } else if (holder_ == index) {
      rank.has_moved = true;
      holder_ = --passes_left_ > 0 ? std::optional{(index + 1) % ranks_.size()} : std::nullopt;
    } else {
      rank.has_polled = true;
    }
  }

  bool read_next_rank() {
    scan_.push_back(ranks_[scan_.size()].shown);
    return scan_.size() == ranks_.size() && detector_.observe(std::exchange(scan_, {}));
  }

  int passes_left_;
  std::mt19937 random_;
  std::vector<Rank> ranks_{2};
  std::optional<std::size_t> holder_ = 0;
  std::vector<HeartbeatSample> scan_;
  DeadlockDetector detector_{0};
};

TEST_CASE("no schedule proves a deadlock while a message is on its way, and all do afterwards") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    REQUIRE(TokenRing{200, seed}.run_until_proof());
  }
}

}  // namespace
}  // namespace weft::hang
