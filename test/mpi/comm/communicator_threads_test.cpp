// Threads that construct communicators at the same time.
#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "mpi/comm/communicators.hpp"

namespace weft::test {
namespace {

constexpr int thread_count = 4;
constexpr int rounds = 10;

// Runs make(thread) in every thread, and counts the communicators that join up the wrong threads.
template <class Make>
int count_crossed(Make make) {
  std::atomic<int> crossed = 0;
  std::vector<std::thread> threads;
  threads.reserve(thread_count);
  for (int start = 0; start < thread_count; ++start) {
    // Each rank starts its threads in another order.
    threads.emplace_back([&, thread = (start + rank()) % thread_count] {
      for (int round = 0; round < rounds; ++round) {
        Ranks heard(size());
        MPI_Allgather(&thread, 1, MPI_INT, heard.data(), 1, MPI_INT, make(thread));
        crossed += heard == Ranks(size(), thread) ? 0 : 1;
      }
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  return crossed;
}

TEST_CASE("threads duplicate and split different parents at once") {
  std::vector<Comm> parents;
  parents.reserve(thread_count);
  for (int thread = 0; thread < thread_count; ++thread) {
    parents.push_back(duplicate());
  }
  CHECK(count_crossed([&](int thread) {
          Comm part;
          MPI_Comm_split(duplicate(parents[thread]), 0, -rank(), part.out());
          return part;
        }) == 0);
}

TEST_CASE("threads make communicators of one group from one parent, told apart by tag") {
  CHECK(count_crossed([](int thread) {
          Comm comm;
          MPI_Comm_create_group(MPI_COMM_WORLD, group_of(MPI_COMM_WORLD), thread, comm.out());
          return comm;
        }) == 0);
}

TEST_CASE("threads make communicators of one group with no parent, told apart by string") {
  CHECK(count_crossed([](int thread) {
          Comm comm;
          MPI_Comm_create_from_group(group_of(MPI_COMM_WORLD), std::to_string(thread).c_str(),
                                     MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, comm.out());
          return comm;
        }) == 0);
}

}  // namespace
}  // namespace weft::test
