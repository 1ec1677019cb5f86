// Spawning, ports and names through the API. The Python tests beside it cover the launchers.
//
// A case spawns this program again with the case's own name, so both jobs run the same text.
#include <array>
#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "coll/scenario.hpp"
#include "mpi/coll/collective_runner.hpp"
#include "support/mpi.hpp"

namespace weft::test {
namespace {

using PortText = std::array<char, MPI_MAX_PORT_NAME>;

class Hints : base::Immovable {
 public:
  Hints(std::initializer_list<std::pair<const char*, const char*>> entries) {
    MPI_Info_create(&handle);
    for (const auto& [key, value] : entries) {
      MPI_Info_set(handle, key, value);
    }
  }
  ~Hints() { MPI_Info_free(&handle); }

  MPI_Info handle = MPI_INFO_NULL;
};

MPI_Comm parent_of_this_job() {
  MPI_Comm parent = MPI_COMM_NULL;
  MPI_Comm_get_parent(&parent);
  return parent;
}

int remote_size(MPI_Comm inter) {
  int ranks = 0;
  MPI_Comm_remote_size(inter, &ranks);
  return ranks;
}

std::string this_program() {
  return std::filesystem::read_symlink("/proc/self/exe");
}

// The intercommunicator to the children that it spawns, or in those to their parents.
MPI_Comm spawn_or_get_parent(int children, MPI_Info hints = MPI_INFO_NULL,
                             int* codes = MPI_ERRCODES_IGNORE) {
  MPI_Comm inter = parent_of_this_job();
  if (inter == MPI_COMM_NULL) {
    std::string name = Catch::getResultCapture().getCurrentTestName();
    std::array<char*, 2> arguments{name.data(), nullptr};
    MPI_Comm_spawn(this_program().c_str(), arguments.data(), children, hints, size() - 1,
                   MPI_COMM_WORLD, &inter, codes);
  }
  return inter;
}

MPI_Comm merged(MPI_Comm inter, bool high) {
  MPI_Comm all = MPI_COMM_NULL;
  MPI_Intercomm_merge(inter, high ? 1 : 0, &all);
  return all;
}

// Every rank swaps a buffer with every rank of the other side.
void check_traffic(MPI_Comm inter, MemoryKind kind, std::size_t bytes) {
  INFO(bytes << " bytes of " << kind);
  const auto count = static_cast<int>(bytes);
  Memory outgoing{kind, bytes};
  outgoing.fill(rank(inter));
  std::vector<MPI_Request> sends(remote_size(inter));
  for (int other = 0; other < remote_size(inter); ++other) {
    MPI_Isend(outgoing.data(), count, MPI_BYTE, other, 0, inter, &sends[other]);
  }
  for (int other = 0; other < remote_size(inter); ++other) {
    const Memory incoming{kind, bytes};
    MPI_Recv(incoming.data(), count, MPI_BYTE, other, 0, inter, MPI_STATUS_IGNORE);
    REQUIRE(incoming.mismatch(other) == "");
  }
  MPI_Waitall(remote_size(inter), sends.data(), MPI_STATUSES_IGNORE);
}

TEST_CASE("parents and children exchange messages from any memory until they disconnect") {
  const bool is_child = parent_of_this_job() != MPI_COMM_NULL;
  std::array codes{-1, -1, -1};
  MPI_Comm inter = spawn_or_get_parent(3, Hints{{"soft", "1:2,8"}}.handle, codes.data());
  REQUIRE((is_child ? size(inter) : remote_size(inter)) == 2);
  if (!is_child) {
    REQUIRE(codes == std::array<int, 3>{MPI_SUCCESS, MPI_SUCCESS, MPI_ERR_SPAWN});
  }
  for (const MemoryKind kind : host_and_device()) {
    for (const std::size_t bytes : {std::size_t{8}, 20 * base::kibibyte, base::mebibyte}) {
      check_traffic(inter, kind, bytes);
    }
  }
  MPI_Comm_disconnect(&inter);
  REQUIRE(parent_of_this_job() == MPI_COMM_NULL);
}

TEST_CASE("a merged communicator runs every collective") {
  const bool is_child = parent_of_this_job() != MPI_COMM_NULL;
  MPI_Comm inter = spawn_or_get_parent(2);
  MPI_Comm all = merged(inter, is_child);
  MPI_Comm_free(&inter);
  std::mt19937_64 random{1};
  for (const Kind kind : all_kinds()) {
    for (const std::size_t bytes : {std::size_t{40}, 70 * base::kibibyte}) {
      for (const Memories memories : all_memories()) {
        const Form form = random() % 2 == 0 ? Form::blocking : Form::nonblocking;
        const Scenario scenario = Scenario::draw(random, kind, size(all), bytes, memories);
        INFO(scenario);
        CollectiveRunner runner{scenario, all, all};
        REQUIRE(runner.run(form) == "");
      }
    }
  }
  MPI_Comm_free(&all);
}

TEST_CASE("two children that were never connected are joined through their parents") {
  // The parents merge with the first child, and that group is joined with the second child.
  const bool is_child = parent_of_this_job() != MPI_COMM_NULL;
  const bool is_second = std::getenv("IS_SECOND") != nullptr;
  MPI_Comm local = MPI_COMM_WORLD;
  MPI_Comm peer_comm = MPI_COMM_NULL;
  if (!is_second) {
    MPI_Comm first = spawn_or_get_parent(1);
    local = merged(first, is_child);
    MPI_Comm_free(&first);
  }
  if (!is_child || is_second) {
    peer_comm = spawn_or_get_parent(1, Hints{{"env", "IS_SECOND=1"}}.handle);
  }
  MPI_Comm inter = MPI_COMM_NULL;
  MPI_Intercomm_create(local, 0, peer_comm, 0, 7, &inter);
  for (MPI_Comm* used : {&local, &peer_comm}) {
    if (*used != MPI_COMM_WORLD && *used != MPI_COMM_NULL) {
      MPI_Comm_disconnect(used);
    }
  }
  check_traffic(inter, host_and_device().back(), 300 * base::kibibyte);
  MPI_Comm_disconnect(&inter);
}

TEST_CASE("a child that has disconnected finds its parent by name and reconnects") {
  const bool is_child = parent_of_this_job() != MPI_COMM_NULL;
  const bool has_port = !is_child && rank() == 0;
  PortText port{};
  if (has_port) {
    MPI_Open_port(MPI_INFO_NULL, port.data());
    MPI_Publish_name("home", MPI_INFO_NULL, port.data());
  }
  MPI_Comm inter = spawn_or_get_parent(1);
  for (int round = 0; round < 3; ++round) {
    MPI_Comm_disconnect(&inter);
    if (is_child) {
      MPI_Lookup_name("home", MPI_INFO_NULL, port.data());
      MPI_Comm_connect(port.data(), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
    } else {
      MPI_Comm_accept(has_port ? port.data() : nullptr, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
    }
    check_traffic(inter, MemoryKind::host, 100 * base::kibibyte);
  }
  MPI_Comm_free(&inter);
  if (has_port) {
    MPI_Unpublish_name("home", MPI_INFO_NULL, port.data());
    MPI_Close_port(port.data());
  }
}

TEST_CASE("a split by process set keeps two jobs apart") {
  const bool is_child = parent_of_this_job() != MPI_COMM_NULL;
  MPI_Comm inter = spawn_or_get_parent(1);
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group job = MPI_GROUP_NULL;
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &job);
  MPI_Comm_create_from_group(job, "own", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &own);

  PortText port{};
  MPI_Comm joined = MPI_COMM_NULL;
  if (is_child) {
    MPI_Open_port(MPI_INFO_NULL, port.data());
    MPI_Bcast(port.data(), MPI_MAX_PORT_NAME, MPI_CHAR, MPI_ROOT, inter);
    MPI_Comm_accept(port.data(), MPI_INFO_NULL, 0, own, &joined);
    MPI_Close_port(port.data());
  } else {
    MPI_Bcast(port.data(), MPI_MAX_PORT_NAME, MPI_CHAR, 0, inter);
    MPI_Comm_connect(port.data(), MPI_INFO_NULL, 0, own, &joined);
  }
  MPI_Comm all = merged(joined, is_child);
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split_type(all, MPI_COMM_TYPE_RESOURCE_GUIDED, 0,
                      Hints{{"mpi_pset_name", "mpi://WORLD"}}.handle, &part);
  CHECK(size(part) == size());

  for (MPI_Comm* comm : {&part, &all, &joined, &own, &inter}) {
    MPI_Comm_free(comm);
  }
  MPI_Group_free(&job);
  MPI_Session_finalize(&session);
}

TEST_CASE("a spawn that the root gets wrong fails on every rank and for every process") {
  const ErrorsReturn errors;
  const auto class_of_spawn = [](const char* command, const Hints& hints) {
    std::array codes{-1, -1};
    MPI_Comm inter = MPI_COMM_NULL;
    const int code =
        MPI_Comm_spawn(rank() == 0 ? command : nullptr, MPI_ARGV_NULL, rank() == 0 ? 2 : -1,
                       hints.handle, 0, MPI_COMM_WORLD, &inter, codes.data());
    REQUIRE(codes == std::array<int, 2>{MPI_ERR_SPAWN, MPI_ERR_SPAWN});
    return error_class(code);
  };
  CHECK(class_of_spawn("no-such-program", {}) == MPI_ERR_SPAWN);
  CHECK(class_of_spawn("/dev/null", {}) == MPI_ERR_SPAWN);
  CHECK(class_of_spawn("true", {{"wdir", "/no/such/folder"}}) == MPI_ERR_SPAWN);
  CHECK(class_of_spawn("true", {{"soft", "3:5"}}) == MPI_ERR_SPAWN);
  CHECK(class_of_spawn("true", {{"arch", "vax"}}) == MPI_ERR_SPAWN);
  CHECK(class_of_spawn("true", {{"hostfile", "/no/such/file"}}) == MPI_ERR_SPAWN);
  CHECK(class_of_spawn("true", {{"env", "WEFT_GPU=perhaps"}}) == MPI_ERR_SPAWN);
  CHECK(class_of_spawn("true", {{"soft", "many"}}) == MPI_ERR_INFO_VALUE);
  CHECK(class_of_spawn("true", {{"env", "NAME"}}) == MPI_ERR_INFO_VALUE);
  CHECK(class_of_spawn("true", {{"appnum", "x"}}) == MPI_ERR_INFO_VALUE);
  CHECK(class_of_spawn("true", {{"mpi_initial_errhandler", "x"}}) == MPI_ERR_INFO_VALUE);

  MPI_Comm inter = MPI_COMM_NULL;
  for (const auto& [command, count] : {std::pair<const char*, int>{nullptr, 1}, {"true", -1}}) {
    CHECK(error_class(MPI_Comm_spawn(command, MPI_ARGV_NULL, count, MPI_INFO_NULL, 0,
                                     MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE)) == MPI_ERR_ARG);
  }
}

TEST_CASE("a port that is closed or misnamed fails on every rank") {
  const ErrorsReturn errors;
  const ErrorsReturn errors_without_communicator{MPI_COMM_SELF};
  PortText port{};
  MPI_Open_port(MPI_INFO_NULL, port.data());
  MPI_Close_port(port.data());
  MPI_Comm inter = MPI_COMM_NULL;
  for (const char* name : {static_cast<const char*>(port.data()), "", "weft:1:2:3"}) {
    CHECK(error_class(MPI_Close_port(name)) == MPI_ERR_PORT);
    CHECK(error_class(MPI_Comm_accept(name, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter)) ==
          MPI_ERR_PORT);
    CHECK(error_class(MPI_Comm_connect(name, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter)) ==
          MPI_ERR_PORT);
  }
  CHECK(error_class(MPI_Open_port(Hints{{"ip_port", "65536"}}.handle, port.data())) ==
        MPI_ERR_INFO_VALUE);
  CHECK(error_class(MPI_Comm_join(-1, &inter)) == MPI_ERR_ARG);
}

TEST_CASE("a name is there for every rank from its publishing to its unpublishing") {
  const ErrorsReturn errors{MPI_COMM_SELF};
  const char* service = "any text: \"it\" / $will * do";
  PortText found{};
  CHECK(error_class(MPI_Lookup_name(service, MPI_INFO_NULL, found.data())) == MPI_ERR_NAME);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank() == 0) {
    CHECK(MPI_Publish_name(service, MPI_INFO_NULL, "harbor") == MPI_SUCCESS);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(MPI_Lookup_name(service, MPI_INFO_NULL, found.data()) == MPI_SUCCESS);
  CHECK(std::string{found.data()} == "harbor");
  CHECK(error_class(MPI_Publish_name(service, MPI_INFO_NULL, "bay")) == MPI_ERR_SERVICE);
  CHECK(error_class(MPI_Unpublish_name(service, MPI_INFO_NULL, "bay")) == MPI_ERR_SERVICE);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank() == 0) {
    CHECK(MPI_Unpublish_name(service, MPI_INFO_NULL, "harbor") == MPI_SUCCESS);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(error_class(MPI_Lookup_name(service, MPI_INFO_NULL, found.data())) == MPI_ERR_NAME);
}

}  // namespace
}  // namespace weft::test
