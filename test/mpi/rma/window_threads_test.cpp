// Several threads in one window.
#include <atomic>
#include <thread>

#include "mpi/rma/assist_slot.hpp"
#include "mpi/rma/windows.hpp"

namespace weft::test {
namespace {

constexpr int threads = 3;
constexpr int rounds = 30;

template <class Work>
void on_threads(int count, Work work) {
  std::vector<std::jthread> running;
  running.reserve(count);
  for (int thread = 0; thread < count; ++thread) {
    running.emplace_back(work, thread);
  }
}

}  // namespace

TEST_CASE("each thread's flush completes its own accesses") {
  for (const WindowKind kind : window_kinds({MemoryKind::host})) {
    CAPTURE(kind);
    const Window window{kind, Words(1 + threads)};
    const int target = next_rank();
    std::atomic<int> stale = 0;
    MPI_Win_lock_all(0, window);
    on_threads(threads, [&](int thread) {
      const MPI_Aint own = window.at(target, 1 + thread);
      for (unsigned round = 1; round <= rounds; ++round) {
        unsigned back = 0;
        MPI_Accumulate(&round, 1, MPI_UNSIGNED, 0, window.at(0, 0), 1, MPI_UNSIGNED, MPI_SUM,
                       window);
        MPI_Put(&round, 1, MPI_UNSIGNED, target, own, 1, MPI_UNSIGNED, window);
        MPI_Win_flush_all(window);
        MPI_Get(&back, 1, MPI_UNSIGNED, target, own, 1, MPI_UNSIGNED, window);
        MPI_Win_flush(target, window);
        stale += back != round ? 1 : 0;
      }
    });
    MPI_Win_unlock_all(window);
    CHECK(stale == 0);
    Words expected(1 + threads, rounds);
    expected[0] = rank() == 0 ? size() * threads * rounds * (rounds + 1) / 2 : 0;
    CHECK(window.read_after_all() == expected);
  }
}

TEST_CASE("an assist request is either withdrawn or done, and never both") {
  constexpr std::uint32_t assists = 20'000;
  const auto assist_slot = std::make_unique<rma::AssistSlot>();
  std::vector<int> times_done(assists);
  {
    const std::jthread target{[&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        if (const rma::AssistRequest* assist = assist_slot->take()) {
          ++times_done[assist->bytes];
          assist_slot->finish(true);
        }
      }
    }};
    for (std::uint32_t number = 0; number < assists; ++number) {
      assist_slot->ask({.bytes = number});
      for (std::uint32_t looks = number % 64; looks != 0 && assist_slot->is_asked(); --looks) {
      }
      if (assist_slot->withdraw()) {
        ++times_done[number];
        continue;
      }
      while (!assist_slot->answer()) {
        std::this_thread::yield();
      }
    }
  }
  CHECK(times_done == std::vector(assists, 1));
}

TEST_CASE("threads lock different targets at once") {
  for (const WindowKind kind : window_kinds({MemoryKind::host})) {
    CAPTURE(kind);
    const Window window{kind, Words(1)};
    on_threads(size(), [&](int target) {
      for (int round = 0; round < rounds; ++round) {
        unsigned count = 0;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
        MPI_Get(&count, 1, MPI_UNSIGNED, target, window.at(target, 0), 1, MPI_UNSIGNED, window);
        MPI_Win_flush_local(target, window);
        ++count;
        MPI_Put(&count, 1, MPI_UNSIGNED, target, window.at(target, 0), 1, MPI_UNSIGNED, window);
        MPI_Win_unlock(target, window);
      }
    });
    CHECK(window.read_after_all() == Words(1, rounds * size()));
  }
}

}  // namespace weft::test
