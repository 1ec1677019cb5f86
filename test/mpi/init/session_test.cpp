// Sessions before, during and after the world model.
#include <array>
#include <stdexcept>
#include <string>
#include <vector>

#include "mpi/p2p/point_to_point_ring.hpp"

namespace weft::test {
namespace {

MPI_Session open_session(MPI_Info info = MPI_INFO_NULL) {
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Session_init(info, MPI_ERRORS_RETURN, &session);
  return session;
}

MPI_Comm communicator_of(MPI_Session session, const char* process_set) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Group_from_session_pset(session, process_set, &group);
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
  MPI_Group_free(&group);
  return comm;
}

// Frees the info.
std::string take_value(MPI_Info info, const char* key) {
  std::array<char, MPI_MAX_INFO_VAL> value{};
  int length = value.size();
  int found = 0;
  MPI_Info_get_string(info, key, &length, value.data(), &found);
  MPI_Info_free(&info);
  return value.data();
}

// Throws unless a large buffered message goes round a ring of all ranks.
void use_and_finalize(MPI_Session session) {
  constexpr int bytes = message_sizes.back();
  MPI_Comm comm = communicator_of(session, "mpi://WORLD");
  const int previous = (rank(comm) + size(comm) - 1) % size(comm);
  std::vector<std::byte> data = pattern(rank(comm), bytes);
  MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0);
  if (MPI_Bsend(data.data(), bytes, MPI_BYTE, (rank(comm) + 1) % size(comm), 0, comm) != 0) {
    throw std::runtime_error{"a communicator did not use its session's buffer"};
  }
  MPI_Recv(data.data(), bytes, MPI_BYTE, previous, 0, comm, MPI_STATUS_IGNORE);
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
  if (data != pattern(previous, bytes) || session != MPI_SESSION_NULL) {
    throw std::runtime_error{"a session did not carry a message, or did not end"};
  }
}

MPI_Session spanning = MPI_SESSION_NULL;

// Two sessions come and go before the world, and another after it.
void use_sessions_before_init() {
  use_and_finalize(open_session());
  use_and_finalize(open_session());
  spanning = open_session();
}

void use_sessions_after_finalize() {
  use_and_finalize(spanning);
  use_and_finalize(open_session());
}

const bool opens_sessions_outside_mpi = configure(
    {.before_init = use_sessions_before_init, .after_finalize = use_sessions_after_finalize});

TEST_CASE("a session can begin and end while the world goes on") {
  CHECK_NOTHROW(use_and_finalize(open_session()));
}

TEST_CASE("a session lists the world and the process itself, with their sizes") {
  int count = 0;
  MPI_Session_get_num_psets(spanning, MPI_INFO_NULL, &count);
  std::string listed;
  for (int index = 0; index < count; ++index) {
    int length = 0;
    MPI_Session_get_nth_pset(spanning, MPI_INFO_NULL, index, &length, nullptr);
    std::vector<char> name(length, 'x');
    MPI_Session_get_nth_pset(spanning, MPI_INFO_NULL, index, &length, name.data());
    MPI_Info info = MPI_INFO_NULL;
    MPI_Session_get_pset_info(spanning, name.data(), &info);
    listed += name.data() + ("=" + take_value(info, "mpi_size")) + " ";
  }
  CHECK(listed == "mpi://WORLD=" + std::to_string(size()) + " mpi://SELF=1 ");

  std::array<char, 4> cut{};
  int length = cut.size();
  MPI_Session_get_nth_pset(spanning, MPI_INFO_NULL, 0, &length, cut.data());
  CHECK((std::string{cut.data()} == "mpi" && length == 12));
}

TEST_CASE("a session's errors go to its own handler") {
  MPI_Group group = MPI_GROUP_NULL;
  int length = 0;
  CHECK(MPI_Group_from_session_pset(spanning, "mpi://NOWHERE", &group) == MPI_ERR_ARG);
  CHECK(MPI_Session_get_nth_pset(spanning, MPI_INFO_NULL, 2, &length, nullptr) == MPI_ERR_ARG);

  MPI_Session session = MPI_SESSION_NULL;
  CHECK(MPI_Session_init(MPI_Info_fromint(-1), MPI_ERRORS_RETURN, &session) == MPI_ERR_INFO);
  const ErrorsReturn returning{MPI_COMM_SELF};
  CHECK(MPI_Session_finalize(&session) == MPI_ERR_SESSION);
}

TEST_CASE("a session and its communicators report the kinds of memory that were asked for") {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_memory_alloc_kinds", "system,rocm,cuda:device");
  MPI_Session session = open_session(info);
  MPI_Info_free(&info);

  MPI_Session_get_info(session, &info);
  const std::string kinds = take_value(info, "mpi_memory_alloc_kinds");
  CHECK(kinds.starts_with("system"));
  CHECK(kinds.find("rocm") == std::string::npos);
  CHECK((kinds.find("cuda:device") != std::string::npos) == (MPIX_Query_cuda_support() == 1));

  MPI_Comm comm = communicator_of(session, "mpi://SELF");
  MPI_Comm_get_info(comm, &info);
  CHECK(take_value(info, "mpi_memory_alloc_kinds") == kinds);
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
}

}  // namespace
}  // namespace weft::test
