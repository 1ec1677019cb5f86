// Every collective of the API against a serial reference, in each of its forms.
#include <algorithm>
#include <list>
#include <random>
#include <vector>

#include "base/bytes.hpp"
#include "coll/scenario.hpp"
#include "mpi/coll/collective_runner.hpp"
#include "support/mpi.hpp"

namespace weft::test {
namespace {

using base::kibibyte;
using base::mebibyte;

// Every rank draws the same scenarios.
void run_scenario(std::mt19937_64& random, Kind kind, std::size_t bytes, Memories memories,
                  bool in_place, Form form) {
  Scenario scenario = Scenario::draw(random, kind, size(), bytes, memories);
  scenario.in_place = in_place;
  INFO(scenario << ", form " << static_cast<int>(form));
  CollectiveRunner runner{scenario, MPI_COMM_WORLD};
  REQUIRE(runner.run(form) == "");
}

Form any_form(std::mt19937_64& random) {
  return all_forms[random() % all_forms.size()];
}

TEST_CASE("small collectives are right in every form and memory, in place or not") {
  std::mt19937_64 random{1};
  for (const Kind kind : all_kinds()) {
    for (const Memories memories : all_memories()) {
      for (const Form form : all_forms) {
        for (const bool in_place : {false, true}) {
          run_scenario(random, kind, 1 + random() % 300, memories, in_place, form);
        }
      }
    }
  }
}

TEST_CASE("collectives of no elements complete and write nothing") {
  std::mt19937_64 random{2};
  for (const Kind kind : all_kinds()) {
    run_scenario(random, kind, 0, all_memories().back(), random() % 2 == 0, any_form(random));
  }
}

TEST_CASE("collectives are right on both sides of the stage limit") {
  std::mt19937_64 random{3};
  for (const Kind kind : all_kinds()) {
    for (const Memories memories : all_memories()) {
      for (const std::size_t bytes : {4 * kibibyte, 4 * kibibyte + 1, 16 * kibibyte + 1}) {
        run_scenario(random, kind, bytes, memories, random() % 2 == 0, any_form(random));
      }
      for (const bool in_place : {false, true}) {
        run_scenario(random, kind, 70 * kibibyte + 3, memories, in_place, Form::blocking);
        run_scenario(random, kind, 70 * kibibyte + 3, memories, in_place, any_form(random));
      }
    }
  }
}

TEST_CASE("collectives are right on megabytes") {
  std::mt19937_64 random{4};
  for (const Memories memories : all_memories()) {
    for (const Kind kind : {Kind::bcast, Kind::reduce, Kind::allreduce}) {
      run_scenario(random, kind, 2 * mebibyte + 12, memories, random() % 2 == 0, any_form(random));
    }
    for (const Kind kind : {Kind::gather, Kind::scatter, Kind::allgather, Kind::alltoall,
                            Kind::reduce_scatter_block}) {
      run_scenario(random, kind, mebibyte / size() + 12, memories, random() % 2 == 0,
                   any_form(random));
    }
  }
}

TEST_CASE("every kind of GPU memory can be reduced") {
  for (const MemoryKind kind : memory_kinds()) {
    for (const int count : {5, 50'000}) {
      INFO(count << " elements of " << kind);
      const Memory data = Memory::holding(kind, std::vector<double>(count, rank() + 0.5));
      MPI_Allreduce(MPI_IN_PLACE, data.data(), count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
      REQUIRE(std::ranges::count(data.read<double>(), size() * size() / 2.0) == count);
    }
  }
}

TEST_CASE("collectives in flight together complete in any order, around blocking ones") {
  std::mt19937_64 random{5};
  for (const std::size_t bytes : {std::size_t{40}, 33 * kibibyte}) {
    std::list<CollectiveRunner> runners;
    std::vector<MPI_Request> requests;
    for (const Kind kind : all_kinds()) {
      const auto scenario = Scenario::draw(random, kind, size(), bytes, all_memories().back());
      requests.push_back(runners.emplace_back(scenario, MPI_COMM_WORLD).call(Form::nonblocking));
    }
    run_scenario(random, Kind::allreduce, bytes, all_memories().back(), false, Form::blocking);
    std::ranges::shuffle(requests, std::mt19937{static_cast<unsigned>(rank())});
    for (MPI_Request& request : requests) {
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    for (const CollectiveRunner& runner : runners) {
      INFO(runner.role().scenario);
      REQUIRE(runner.role().mismatch() == "");
    }
  }
}

TEST_CASE("persistent collectives may start in a different order on each rank, again and again") {
  std::mt19937_64 random{6};
  std::mt19937 own_random{static_cast<unsigned>(rank())};
  std::list<CollectiveRunner> runners;
  std::vector<MPI_Request> requests;
  for (const Kind kind : all_kinds()) {
    const std::size_t bytes = random() % 2 == 0 ? 40 : 33 * kibibyte;
    const auto scenario = Scenario::draw(random, kind, size(), bytes, all_memories().back());
    requests.push_back(runners.emplace_back(scenario, MPI_COMM_WORLD).call(Form::persistent));
  }
  for (int round = 0; round < 3; ++round) {
    std::ranges::shuffle(requests, own_random);
    MPI_Startall(static_cast<int>(requests.size()), requests.data());
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
    for (CollectiveRunner& runner : runners) {
      INFO(runner.role().scenario);
      REQUIRE(runner.role().mismatch() == "");
      runner.role().reset();
    }
  }
  for (MPI_Request& request : requests) {
    MPI_Request_free(&request);
  }
}

TEST_CASE("a collective in flight outlives its communicator") {
  std::mt19937_64 random{7};
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  CollectiveRunner runner{
      Scenario::draw(random, Kind::allreduce, size(), 40 * kibibyte, all_memories().back()), comm};
  MPI_Request request = runner.call(Form::nonblocking);
  MPI_Comm_free(&comm);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  REQUIRE(runner.role().mismatch() == "");
}

TEST_CASE("collectives on an intercommunicator are right in every form", "[needs_2_ranks]") {
  const int first_group = size() / 2;
  const bool is_first = rank() < first_group;
  MPI_Comm side = MPI_COMM_NULL;
  MPI_Comm inter = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, is_first ? 0 : 1, 0, &side);
  MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, is_first ? first_group : 0, 0, &inter);
  std::mt19937_64 random{8};
  for (const Kind kind : inter_kinds()) {
    for (const std::size_t bytes : {std::size_t{20}, 20 * kibibyte}) {
      const auto scenario =
          Scenario::draw(random, kind, size(), bytes, all_memories().back(), first_group);
      INFO(scenario);
      CollectiveRunner runner{scenario, inter};
      REQUIRE(runner.run(any_form(random)) == "");
    }
  }
  MPI_Barrier(inter);
  MPI_Comm_free(&inter);
  MPI_Comm_free(&side);
}

TEST_CASE("a barrier completes on no rank until the last has called it", "[needs_2_ranks]") {
  // The last rank joins only after every other has seen its own request unfinished.
  const int last = size() - 1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  if (rank() == last) {
    for (int other = 0; other < last; ++other) {
      MPI_Recv(nullptr, 0, MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Start(&request);
  } else {
    MPI_Start(&request);
    int done = 0;
    for (int round = 0; round < 100 && done == 0; ++round) {
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    REQUIRE(done == 0);
    MPI_Send(nullptr, 0, MPI_BYTE, last, 0, MPI_COMM_WORLD);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
}

}  // namespace
}  // namespace weft::test
