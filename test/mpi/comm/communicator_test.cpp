#include <sched.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "mpi/comm/communicators.hpp"

namespace weft::test {
namespace {

int next_rank() {
  return (rank() + 1) % size();
}

int previous_rank() {
  return (rank() + size() - 1) % size();
}

int receive_from_previous(MPI_Comm comm) {
  int value = -1;
  MPI_Recv(&value, 1, MPI_INT, previous_rank(), 0, comm, MPI_STATUS_IGNORE);
  return value;
}

std::string name_of(MPI_Comm comm) {
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  int length = -1;
  MPI_Comm_get_name(comm, name.data(), &length);
  return {name.data(), static_cast<std::size_t>(length)};
}

Comm split_by(int type, MPI_Comm parent, MPI_Info info) {
  Comm part;
  MPI_Comm_split_type(parent, type, -rank(), info, part.out());
  return part;
}

// A process is confined only if its libraries' threads are too.
void bind_every_thread(const cpu_set_t& processors) {
  for (const auto& thread : std::filesystem::directory_iterator{"/proc/self/task"}) {
    const pid_t id = std::stoi(thread.path().filename());
    REQUIRE(sched_setaffinity(id, sizeof processors, &processors) == 0);
  }
}

TEST_CASE("a duplicate has the same ranks and its own messages") {
  const Comm copy = duplicate();
  CHECK(compare(copy, MPI_COMM_WORLD) == MPI_CONGRUENT);
  CHECK(compare(copy, copy) == MPI_IDENT);

  const std::array values{1, 2};
  std::array<MPI_Request, 2> sends{};
  MPI_Isend(&values[0], 1, MPI_INT, next_rank(), 0, MPI_COMM_WORLD, &sends[0]);
  MPI_Isend(&values[1], 1, MPI_INT, next_rank(), 0, copy, &sends[1]);
  CHECK(receive_from_previous(copy) == 2);
  CHECK(receive_from_previous(MPI_COMM_WORLD) == 1);
  MPI_Waitall(2, sends.data(), MPI_STATUSES_IGNORE);
}

TEST_CASE("ranks that have made different numbers of communicators still find each other") {
  std::vector<Comm> private_ones;
  private_ones.reserve(3 * rank());
  for (int count = 0; count < 3 * rank(); ++count) {
    private_ones.push_back(duplicate(MPI_COMM_SELF));
  }
  CHECK(peers_of(duplicate()) == all_ranks());
}

TEST_CASE("a split orders each colour by key, then by rank, and leaves out the undefined") {
  Comm by_parity;
  MPI_Comm_split(MPI_COMM_WORLD, rank() % 2, -rank(), by_parity.out());
  CHECK(peers_of(by_parity) == reversed(ranks_of_parity(rank())));

  Comm rest;
  MPI_Comm_split(MPI_COMM_WORLD, rank() == 0 ? MPI_UNDEFINED : 7, 0, rest.out());
  if (rank() == 0) {
    CHECK(rest.get() == MPI_COMM_NULL);
  } else {
    CHECK(peers_of(rest) == world_ranks_if([](int rank) { return rank != 0; }));
    CHECK(compare(rest, MPI_COMM_WORLD) == MPI_UNEQUAL);
  }
}

TEST_CASE("each constructor from a group makes disjoint communicators side by side") {
  const Ranks members = reversed(ranks_of_parity(rank()));
  const Group group = world_group(members);
  Comm created;
  Comm among;
  Comm from_group;
  MPI_Comm_create(MPI_COMM_WORLD, group, created.out());
  MPI_Comm_create_group(MPI_COMM_WORLD, group, 5, among.out());
  MPI_Comm_create_from_group(group, "weft.test", MPI_INFO_NULL, MPI_ERRORS_ABORT, from_group.out());
  CHECK(peers_of(created) == members);
  CHECK(peers_of(among) == members);
  CHECK(peers_of(from_group) == members);
}

TEST_CASE("the empty group makes no communicator") {
  Comm created;
  Comm among;
  Comm from_group;
  MPI_Comm_create(MPI_COMM_WORLD, MPI_GROUP_EMPTY, created.out());
  MPI_Comm_create_group(MPI_COMM_WORLD, MPI_GROUP_EMPTY, 0, among.out());
  MPI_Comm_create_from_group(MPI_GROUP_EMPTY, "", MPI_INFO_NULL, MPI_ERRORS_ABORT,
                             from_group.out());
  CHECK(created.get() == MPI_COMM_NULL);
  CHECK(among.get() == MPI_COMM_NULL);
  CHECK(from_group.get() == MPI_COMM_NULL);
}

TEST_CASE("overlapping groups that use one tag stay apart, and out of wildcard receives") {
  int stray = 0;
  MPI_Request wildcard = MPI_REQUEST_NULL;
  MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &wildcard);
  for (int other = size() - 1; other > 0; --other) {
    if (rank() == 0 || rank() == other) {
      Comm pair;
      MPI_Comm_create_group(MPI_COMM_WORLD, world_group({0, other}), 0, pair.out());
      CHECK(peers_of(pair) == Ranks{0, other});
    }
  }
  MPI_Status status;
  int cancelled = 0;
  MPI_Cancel(&wildcard);
  MPI_Wait(&wildcard, &status);
  MPI_Test_cancelled(&status, &cancelled);
  CHECK(cancelled == 1);
}

TEST_CASE("nonblocking duplications overlap with each other and outlive their parent") {
  std::array<Comm, 4> copies;
  std::array<MPI_Request, 4> requests{};
  {
    const Comm parent = duplicate();
    for (std::size_t index = 0; index < copies.size(); ++index) {
      MPI_Comm_idup(parent, copies[index].out(), &requests[index]);
    }
    CHECK(peers_of(duplicate(parent)) == all_ranks());
  }
  MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
  for (const Comm& copy : copies) {
    CHECK(peers_of(copy) == all_ranks());
  }
}

// The others send as soon as they can, while rank 0 has yet to complete its request.
TEST_CASE("a message that arrives before its communicator is ready is kept") {
  Comm copy;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm_idup(MPI_COMM_WORLD, copy.out(), &request);
  const int own = rank();
  if (own != 0) {
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Send(&own, 1, MPI_INT, 0, 0, copy);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int sender = 1; own == 0 && sender < size(); ++sender) {
    int value = 0;
    MPI_Recv(&value, 1, MPI_INT, sender, 0, copy, MPI_STATUS_IGNORE);
    CHECK(value == sender);
  }
}

TEST_CASE("a duplicate that cannot be ready yet refuses to communicate") {
  const ErrorsReturn errors_return;
  const Comm signals = duplicate();
  Comm copy;
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank() != 0) {
    MPI_Barrier(signals);
  }
  MPI_Comm_idup(MPI_COMM_WORLD, copy.out(), &request);
  if (rank() == 0) {
    if (size() > 1) {
      CHECK(error_class(MPI_Send(nullptr, 0, MPI_INT, 1, 0, copy)) == MPI_ERR_COMM);
      CHECK(error_class(MPI_Barrier(copy)) == MPI_ERR_COMM);
    }
    MPI_Barrier(signals);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(peers_of(copy) == all_ranks());
}

TEST_CASE("operations in flight outlive the communicator's handle") {
  const std::vector<int> sent(100'000, rank());
  std::vector<int> received(sent.size(), -1);
  const int count = static_cast<int>(sent.size());
  std::array<MPI_Request, 2> requests{};
  {
    const Comm copy = duplicate();
    MPI_Irecv(received.data(), count, MPI_INT, previous_rank(), 0, copy, &requests[0]);
    MPI_Isend(sent.data(), count, MPI_INT, next_rank(), 0, copy, &requests[1]);
  }
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  CHECK(std::count(received.begin(), received.end(), previous_rank()) == count);
}

TEST_CASE("freeing a communicator gives its send buffer back to the program") {
  const std::vector<int> sent(100'000, rank());
  std::vector<int> received(sent.size(), -1);
  std::vector<char> room(sent.size() * sizeof(int) + MPI_BSEND_OVERHEAD);
  const int count = static_cast<int>(sent.size());
  MPI_Request request = MPI_REQUEST_NULL;
  {
    const Comm copy = duplicate();
    MPI_Comm_attach_buffer(copy, room.data(), static_cast<int>(room.size()));
    MPI_Bsend(sent.data(), count, MPI_INT, next_rank(), 0, copy);
    MPI_Irecv(received.data(), count, MPI_INT, previous_rank(), 0, copy, &request);
  }
  std::fill(room.begin(), room.end(), 'x');
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(std::count(received.begin(), received.end(), previous_rank()) == count);
}

TEST_CASE("10,000 communicators are alive at once, each with its own messages") {
  constexpr int count = 10'000;
  std::vector<Comm> copies(count);
  std::vector<MPI_Request> requests(count);
  std::vector<int> values(count);
  for (int index = 0; index < count; ++index) {
    MPI_Comm_idup(MPI_COMM_WORLD, copies[index].out(), &requests[index]);
  }
  MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
  for (int index = 0; index < count; ++index) {
    values[index] = index;
    MPI_Isend(&values[index], 1, MPI_INT, next_rank(), 0, copies[index], &requests[index]);
  }
  int wrong = 0;
  for (int index = count - 1; index >= 0; --index) {
    wrong += receive_from_previous(copies[index]) == index ? 0 : 1;
  }
  MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
  CHECK(wrong == 0);
}

TEST_CASE("ranks of one node are together in a split by shared memory or by machine") {
  CHECK(peers_of(split_by(MPI_COMM_TYPE_SHARED, MPI_COMM_WORLD, MPI_INFO_NULL)) ==
        reversed(all_ranks()));
  Info info;
  MPI_Info_create(info.out());
  CHECK(split_by(MPI_COMM_TYPE_HW_GUIDED, MPI_COMM_WORLD, info).get() == MPI_COMM_NULL);
  for (const char* resource : {"mpi_shared_memory", "hwloc://Machine"}) {
    MPI_Info_set(info, "mpi_hw_resource_type", resource);
    for (const int type : {MPI_COMM_TYPE_HW_GUIDED, MPI_COMM_TYPE_RESOURCE_GUIDED}) {
      CHECK(peers_of(split_by(type, MPI_COMM_WORLD, info)) == reversed(all_ranks()));
    }
  }
}

TEST_CASE("splits by hardware follow the CPUs that the ranks are bound to") {
  cpu_set_t original;
  REQUIRE(sched_getaffinity(0, sizeof original, &original) == 0);
  const int processor = sched_getcpu();
  cpu_set_t single;
  CPU_ZERO(&single);
  CPU_SET(processor, &single);
  bind_every_thread(single);
  Ranks processors(size());
  MPI_Allgather(&processor, 1, MPI_INT, processors.data(), 1, MPI_INT, MPI_COMM_WORLD);
  const Ranks sharers = world_ranks_if([&](int rank) { return processors[rank] == processor; });

  Info hardware;
  MPI_Get_hw_resource_info(hardware.out());
  CHECK(value_of(hardware, "hwloc://PU") == "true");

  Info info;
  MPI_Info_create(info.out());
  const Comm unguided = split_by(MPI_COMM_TYPE_HW_UNGUIDED, MPI_COMM_WORLD, info);
  if (sharers == all_ranks()) {
    CHECK(unguided.get() == MPI_COMM_NULL);
  } else {
    CHECK(size(unguided) < size());
    CHECK(compare(unguided, split_by(MPI_COMM_TYPE_HW_GUIDED, MPI_COMM_WORLD, info)) ==
          MPI_CONGRUENT);
  }
  MPI_Info_set(info, "mpi_hw_resource_type", "hwloc://PU");
  CHECK(peers_of(split_by(MPI_COMM_TYPE_HW_GUIDED, MPI_COMM_WORLD, info)) == reversed(sharers));
  bind_every_thread(original);
}

TEST_CASE("only a session's communicators can be split by process set") {
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  {
    Group everyone;
    Comm comm;
    Info info;
    MPI_Group_from_session_pset(session, "mpi://WORLD", everyone.out());
    MPI_Comm_create_from_group(everyone, "sets", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, comm.out());
    MPI_Info_create(info.out());
    MPI_Info_set(info, "mpi_pset_name", "mpi://SELF");
    CHECK(peers_of(split_by(MPI_COMM_TYPE_RESOURCE_GUIDED, comm, info)) == Ranks{rank()});
    CHECK(split_by(MPI_COMM_TYPE_RESOURCE_GUIDED, MPI_COMM_WORLD, info).get() == MPI_COMM_NULL);
  }
  MPI_Session_finalize(&session);
}

TEST_CASE("names are cut to fit, and are not inherited") {
  CHECK(name_of(MPI_COMM_WORLD) == "MPI_COMM_WORLD");
  CHECK(name_of(MPI_COMM_NULL) == "MPI_COMM_NULL");
  const Comm copy = duplicate();
  CHECK(name_of(copy).empty());
  MPI_Comm_set_name(copy, " halo  ");
  CHECK(name_of(copy) == " halo");
  MPI_Comm_set_name(copy, std::string(1000, 'x').c_str());
  CHECK(name_of(copy) == std::string(MPI_MAX_OBJECT_NAME - 1, 'x'));
}

TEST_CASE("there is no parent, and disconnecting frees") {
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Comm_get_parent(&comm);
  CHECK(comm == MPI_COMM_NULL);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_disconnect(&comm);
  CHECK(comm == MPI_COMM_NULL);
}

TEST_CASE("a negative color other than MPI_UNDEFINED is a color like any other") {
  Comm side;
  MPI_Comm_split(MPI_COMM_WORLD, -1 - rank() % 2, 0, side.out());
  CHECK(peers_of(side) == ranks_of_parity(rank()));
}

TEST_CASE_METHOD(AllErrorsReturn, "bad arguments to constructors are refused") {
  MPI_Comm comm = MPI_COMM_WORLD;
  CHECK(error_class(MPI_Comm_free(&comm)) == MPI_ERR_COMM);
  CHECK(error_class(MPI_Comm_dup(MPI_COMM_NULL, &comm)) == MPI_ERR_COMM);
  CHECK(error_class(MPI_Comm_dup(MPI_COMM_WORLD, nullptr)) == MPI_ERR_ARG);
  CHECK(error_class(MPI_Comm_split_type(MPI_COMM_WORLD, 1, 0, MPI_INFO_NULL, &comm)) ==
        MPI_ERR_ARG);
  CHECK(error_class(MPI_Comm_create(MPI_COMM_WORLD, MPI_GROUP_NULL, &comm)) == MPI_ERR_GROUP);
  CHECK(error_class(MPI_Comm_create_group(MPI_COMM_WORLD, MPI_GROUP_EMPTY, -1, &comm)) ==
        MPI_ERR_TAG);
  CHECK(error_class(MPI_Intercomm_merge(MPI_COMM_WORLD, 0, &comm)) == MPI_ERR_COMM);
  if (size() > 1) {
    CHECK(error_class(MPI_Comm_create(MPI_COMM_SELF, group_of(MPI_COMM_WORLD), &comm)) ==
          MPI_ERR_GROUP);
  }
  int result = 0;
  MPI_Comm stale = duplicate();
  CHECK(error_class(MPI_Comm_size(stale, &result)) == MPI_ERR_COMM);
  CHECK(error_class(MPI_Comm_remote_size(MPI_COMM_WORLD, &result)) == MPI_ERR_COMM);
}

}  // namespace
}  // namespace weft::test
