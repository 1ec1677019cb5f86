// What synchronisation promises: exclusion, atomicity, order and progress.
#include <array>
#include <atomic>
#include <chrono>
#include <numeric>
#include <thread>

#include "mpi/rma/windows.hpp"

namespace weft::test {
namespace {

unsigned fetch_and_op(const Window& window, int target, int index, unsigned operand, MPI_Op op) {
  unsigned before = 0;
  MPI_Fetch_and_op(&operand, &before, MPI_UNSIGNED, target, window.at(target, index), op, window);
  MPI_Win_flush(target, window);
  return before;
}

unsigned get_word(const Window& window, int target, int index) {
  unsigned word = 0;
  MPI_Get(&word, 1, MPI_UNSIGNED, target, window.at(target, index), 1, MPI_UNSIGNED, window);
  MPI_Win_flush(target, window);
  return word;
}

void put_word(const Window& window, int target, int index, unsigned word) {
  MPI_Put(&word, 1, MPI_UNSIGNED, target, window.at(target, index), 1, MPI_UNSIGNED, window);
  MPI_Win_flush_local(target, window);
}

// Makes no MPI call. The test's time-out ends a wait that is in vain.
void await_change(unsigned& word) {
  while (std::atomic_ref{word}.load() == 0) {
    std::this_thread::sleep_for(std::chrono::microseconds{200});
  }
}

// Each rank adds to the first word of rank 0 in several ways, which take different paths.
void check_no_addition_is_lost(const Window& window, int rounds, int long_words) {
  const Words ones(long_words, 1);
  const Memory far_ones = Memory::holding(host_and_device().back(), ones, own_placement());
  Words tickets;
  MPI_Win_lock_all(0, window);
  for (int round = 0; round < rounds; ++round) {
    MPI_Accumulate(ones.data(), long_words, MPI_UNSIGNED, 0, window.at(0, 0), long_words,
                   MPI_UNSIGNED, MPI_SUM, window);
    MPI_Accumulate(far_ones.data(), 1, MPI_UNSIGNED, 0, window.at(0, 0), 1, MPI_UNSIGNED, MPI_SUM,
                   window);
    MPI_Win_flush_all(window);
    tickets.push_back(fetch_and_op(window, 0, 0, 1, MPI_SUM));
  }
  MPI_Win_unlock_all(window);

  Words all(tickets.size() * size());
  MPI_Allgather(tickets.data(), rounds, MPI_UNSIGNED, all.data(), rounds, MPI_UNSIGNED,
                MPI_COMM_WORLD);
  std::ranges::sort(all);
  CHECK(std::ranges::adjacent_find(all) == all.end());
  const Words words = window.read_after_all();
  if (rank() == 0) {
    Words expected(long_words, rounds * size());
    expected[0] *= 3;
    CHECK(words == expected);
  }
}

}  // namespace

TEST_CASE("accumulates from every rank by every path are atomic") {
  for (const WindowKind kind : window_kinds(host_and_device())) {
    CAPTURE(kind);
    check_no_addition_is_lost(Window{kind, Words(1500)}, 15, 1500);
  }
  const Info hint = info_with("acc_single_intrinsic", "true");
  check_no_addition_is_lost(Window{{MPI_WIN_FLAVOR_CREATE}, Words(2), hint}, 15, 2);
}

TEST_CASE(
    "a target that waits in MPI assists with accesses of any length, and none is made twice") {
  constexpr int longest = 600'001;
  for (const int flavor : {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_DYNAMIC}) {
    const Window window{{flavor}, Words(1 + longest)};
    const MPI_Aint place = window.at(0, 1);
    for (const int length : {1, 128, 129, 512, 513, 1024, 4097, 70'001, longest}) {
      if (rank() != size() - 1) {
        break;
      }
      CAPTURE(flavor, length);
      Words given(length);
      Words seen(length);
      Words before(length);
      std::iota(given.begin(), given.end(), length);
      const auto flush_after = [&](int /*code*/) { MPI_Win_flush(0, window); };
      const unsigned additions = length < 5000 ? 40 : 3;
      MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
      flush_after(
          MPI_Put(given.data(), length, MPI_UNSIGNED, 0, place, length, MPI_UNSIGNED, window));
      for (unsigned addition = 0; addition < additions; ++addition) {
        flush_after(MPI_Accumulate(given.data(), length, MPI_UNSIGNED, 0, place, length,
                                   MPI_UNSIGNED, MPI_SUM, window));
      }
      flush_after(MPI_Get_accumulate(given.data(), length, MPI_UNSIGNED, before.data(), length,
                                     MPI_UNSIGNED, 0, place, length, MPI_UNSIGNED, MPI_SUM,
                                     window));
      MPI_Get(seen.data(), length, MPI_UNSIGNED, 0, place, length, MPI_UNSIGNED, window);
      MPI_Win_unlock(0, window);
      int wrong = 0;
      for (int index = 0; index < length; ++index) {
        wrong += before[index] != (additions + 1) * given[index] ? 1 : 0;
        wrong += seen[index] != (additions + 2) * given[index] ? 1 : 0;
      }
      CHECK(wrong == 0);
    }
    CHECK(window.read_after_all().front() == 0);
    CHECK(window.guards_intact());
  }
}

TEST_CASE("an exclusive lock keeps out every other, and readers see no half-done change") {
  constexpr int rounds = 10;
  for (const WindowKind kind : window_kinds({MemoryKind::host})) {
    CAPTURE(kind);
    const Window window{kind, Words(2)};
    for (int round = 0; round < rounds; ++round) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
      const unsigned count = get_word(window, 0, 0) + 1;
      put_word(window, 0, 0, count);
      MPI_Win_flush(0, window);
      std::this_thread::yield();
      put_word(window, 0, 1, count);
      MPI_Win_unlock(0, window);

      MPI_Win_lock_all(0, window);
      const unsigned first = get_word(window, 0, 0);
      CHECK(get_word(window, 0, 1) == first);
      MPI_Win_unlock_all(window);
    }
    CHECK(window.read_after_all() == Words(2, rank() == 0 ? rounds * size() : 0));
  }
}

TEST_CASE("a writer gets its lock among readers that poll") {
  const Window window{{MPI_WIN_FLAVOR_ALLOCATE}, Words(1)};
  if (rank() == size() - 1) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    put_word(window, 0, 0, 9);
    MPI_Win_unlock(0, window);
  }
  unsigned seen = 0;
  while (seen == 0) {
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    seen = get_word(window, 0, 0);
    MPI_Win_unlock(0, window);
  }
  CHECK(seen == 9);
}

TEST_CASE("passive epochs end while the target is outside MPI") {
  constexpr int length = 3000;
  Words given(length);
  std::iota(given.begin(), given.end(), 1U);
  MPI_Datatype spread = MPI_DATATYPE_NULL;
  MPI_Type_vector(length, 1, 2, MPI_UNSIGNED, &spread);
  MPI_Type_commit(&spread);

  for (const WindowKind kind : window_kinds(host_and_device())) {
    CAPTURE(kind);
    const Window window{kind, Words(2 * length)};
    const Window signal{{MPI_WIN_FLAVOR_ALLOCATE}, Words(1)};
    if (rank() == size() - 1) {
      Words back(length);
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
      MPI_Put(given.data(), length, MPI_UNSIGNED, 0, window.at(0, 0), 1, spread, window);
      MPI_Win_flush(0, window);
      CHECK(fetch_and_op(window, 0, 0, 0, MPI_SUM) == 1);
      MPI_Get(back.data(), length, MPI_UNSIGNED, 0, window.at(0, 0), 1, spread, window);
      MPI_Win_unlock(0, window);
      CHECK(back == given);

      MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, signal);
      put_word(signal, 0, 0, 1);
      MPI_Win_unlock(0, signal);
    }
    if (rank() == 0) {
      await_change(*signal.data());
    }
  }
  MPI_Type_free(&spread);
}

TEST_CASE("an exposure epoch ends with the last of its origins, and only then") {
  for (const WindowKind kind : window_kinds({MemoryKind::host})) {
    for (const int assertion : {0, int{MPI_MODE_NOCHECK}}) {
      CAPTURE(kind, assertion);
      const Window window{kind, Words(size())};
      int ended = 0;
      if (rank() == 0) {
        MPI_Win_post(group_of(MPI_COMM_WORLD), assertion, window);
      }
      MPI_Barrier(MPI_COMM_WORLD);
      for (const int turn : reversed(all_ranks())) {
        if (rank() == 0) {
          MPI_Win_test(window, &ended);
          REQUIRE(ended == 0);
        }
        if (rank() == turn) {
          const unsigned mark = turn + 1;
          MPI_Win_start(world_group({0}), assertion, window);
          MPI_Put(&mark, 1, MPI_UNSIGNED, 0, window.at(0, turn), 1, MPI_UNSIGNED, window);
          MPI_Win_complete(window);
        }
        MPI_Barrier(MPI_COMM_WORLD);
      }
      while (rank() == 0 && ended == 0) {
        MPI_Win_test(window, &ended);
      }
      Words expected(size());
      if (rank() == 0) {
        std::iota(expected.begin(), expected.end(), 1U);
      }
      CHECK(window.read() == expected);
    }
  }
}

TEST_CASE("a flood of small accesses needs no flush") {
  constexpr int accesses = 15'000;
  const Window window{{MPI_WIN_FLAVOR_CREATE}, Words(1)};
  const unsigned one = 1;
  const int target = next_rank();
  MPI_Win_fence(0, window);
  for (int access = 0; access < accesses; ++access) {
    MPI_Accumulate(&one, 1, MPI_UNSIGNED, target, 0, 1, MPI_UNSIGNED, MPI_SUM, window);
  }
  MPI_Win_fence(0, window);
  CHECK(window.read() == Words{accesses});
}

}  // namespace weft::test
