// That no request for a lock starves, and that yielding to a writer deadlocks no reader.
#include <chrono>
#include <thread>

#include "mpi/rma/windows.hpp"

namespace weft::test {
namespace {

// Long against the millisecond for which a reader first yields.
constexpr std::chrono::milliseconds long_epoch{20};

// A starved request is still waiting after so many long epochs, and another after three or four.
constexpr int most_long_epochs = 400;

enum class Locking { shared, all, exclusive };

// The flush makes sure that the lock is held, also on another node.
unsigned lock_and_read(const Window& window, Locking locking, int target = 0) {
  if (locking == Locking::all) {
    MPI_Win_lock_all(0, window);
  } else {
    MPI_Win_lock(locking == Locking::shared ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0,
                 window);
  }
  unsigned word = 0;
  MPI_Get(&word, 1, MPI_UNSIGNED, target, window.at(target, 0), 1, MPI_UNSIGNED, window);
  MPI_Win_flush(target, window);
  return word;
}

void increment(const Window& window, int target = 0) {
  const unsigned word = lock_and_read(window, Locking::exclusive, target) + 1;
  MPI_Put(&word, 1, MPI_UNSIGNED, target, window.at(target, 0), 1, MPI_UNSIGNED, window);
  MPI_Win_unlock(target, window);
}

// Holds the lock nearly all the time, until it sees the word change. It enters the barrier with it.
bool sees_change_while_polling(const Window& window, Locking locking) {
  unsigned seen = 0;
  for (int epoch = 0; seen == 0 && epoch < most_long_epochs; ++epoch) {
    seen = lock_and_read(window, locking);
    if (epoch == 0) {
      MPI_Barrier(MPI_COMM_WORLD);
      std::this_thread::sleep_for(long_epoch * rank() / (size() - 1));
    }
    std::this_thread::sleep_for(seen == 0 ? long_epoch : 0 * long_epoch);
    if (locking == Locking::all) {
      MPI_Win_unlock_all(window);
    } else {
      MPI_Win_unlock(0, window);
    }
  }
  return seen != 0;
}

}  // namespace

TEST_CASE("a writer gets its lock among readers whose long epochs overlap", "[locks]") {
  for (const WindowKind kind : window_kinds({MemoryKind::host})) {
    const Locking locking = kind.flavor == MPI_WIN_FLAVOR_CREATE ? Locking::all : Locking::shared;
    CAPTURE(kind);
    const Window window{kind, Words(1)};
    if (rank() == size() - 1) {
      MPI_Barrier(MPI_COMM_WORLD);
      increment(window);
    } else {
      CHECK(sees_change_while_polling(window, locking));
    }
    CHECK(window.read_after_all()[0] == (rank() == 0 ? 1 : 0));
  }
}

TEST_CASE("no change is lost when every rank writes and reads in turn", "[locks]") {
  const Window window{{MPI_WIN_FLAVOR_ALLOCATE}, Words(1)};
  const auto enough = static_cast<unsigned>(20 * size());
  unsigned seen = 0;
  unsigned own_increments = 0;
  while (seen < enough || own_increments < 5) {
    increment(window);
    ++own_increments;
    seen = lock_and_read(window, Locking::shared);
    MPI_Win_unlock(0, window);
  }
  MPI_Allreduce(MPI_IN_PLACE, &own_increments, 1, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
  CHECK(window.read_after_all()[0] == (rank() == 0 ? own_increments : 0));
}

TEST_CASE("readers that wait for each other go on for many epochs while a writer waits",
          "[locks][needs_3_ranks]") {
  const bool alternates = GENERATE(false, true);
  constexpr int epochs = 20;
  const Window window{{MPI_WIN_FLAVOR_ALLOCATE}, Words(1)};
  if (rank() == 0) {
    lock_and_read(window, Locking::shared);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank() >= 2) {
    increment(window);
  } else {
    // One of the two always holds the lock: rank 0 throughout, or each until the other has it.
    for (int epoch = 1; epoch <= epochs; ++epoch) {
      const int newcomer = alternates ? epoch % 2 : 1;
      if (rank() == newcomer) {
        CHECK(lock_and_read(window, Locking::shared) == 0);
        MPI_Send(nullptr, 0, MPI_BYTE, 1 - rank(), 0, MPI_COMM_WORLD);
      } else {
        MPI_Recv(nullptr, 0, MPI_BYTE, 1 - rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      }
      if (rank() == (alternates ? 1 - newcomer : 1)) {
        MPI_Win_unlock(0, window);
      }
    }
    if (rank() == 0) {
      MPI_Win_unlock(0, window);
    }
  }
  CHECK(window.read_after_all()[0] == (rank() == 0 ? size() - 2U : 0));
}

TEST_CASE("readers that take two locks in opposite orders get both while writers wait",
          "[locks][needs_4_ranks]") {
  constexpr unsigned rounds = 10;
  const Window window{{MPI_WIN_FLAVOR_CREATE}, Words(1)};
  for (unsigned round = 0; round < rounds; ++round) {
    if (rank() < 2) {
      CHECK(lock_and_read(window, Locking::shared, rank()) == round);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank() < 2) {
      // The writer of the other lock says when it asks for that lock.
      MPI_Recv(nullptr, 0, MPI_BYTE, 3 - rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      lock_and_read(window, Locking::shared, 1 - rank());
      MPI_Win_unlock(0, window);
      MPI_Win_unlock(1, window);
    } else if (rank() < 4) {
      MPI_Send(nullptr, 0, MPI_BYTE, 3 - rank(), 0, MPI_COMM_WORLD);
      increment(window, rank() - 2);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  CHECK(window.read_after_all()[0] == (rank() < 2 ? rounds : 0));
}

TEST_CASE("freeing a window ends the passive epochs that are still open", "[locks]") {
  const int lock_type = GENERATE(0, int{MPI_LOCK_SHARED}, int{MPI_LOCK_EXCLUSIVE});
  const bool is_unchecked = GENERATE(false, true);
  const int assertion = is_unchecked && lock_type != MPI_LOCK_EXCLUSIVE ? MPI_MODE_NOCHECK : 0;
  CAPTURE(lock_type, assertion);
  Words words(size());
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(words.data(), size() * MPI_Aint{sizeof(unsigned)}, sizeof(unsigned), MPI_INFO_NULL,
                 MPI_COMM_WORLD, &window);
  if (lock_type == 0) {
    MPI_Win_lock_all(assertion, window);
  } else {
    MPI_Win_lock(lock_type, 0, assertion, window);
  }
  const unsigned mark = 7;
  MPI_Put(&mark, 1, MPI_UNSIGNED, 0, rank(), 1, MPI_UNSIGNED, window);
  CHECK(MPI_Win_free(&window) == MPI_SUCCESS);
  CHECK(words == Words(size(), rank() == 0 ? mark : 0));
}

}  // namespace weft::test
