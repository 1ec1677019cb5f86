// Operations whose requests or communicators are freed before they end.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "mpi/communicators.hpp"
#include "mpi/point_to_point_ring.hpp"

namespace weft::test {
namespace {

// Each sender gets the least credit that there is, which is 256 KiB.
const bool limits_unexpected_bytes =
    configure({.before_init = [] { setenv("WEFT_UNEXPECTED_LIMIT", "256K", 1); }});

// Every second int of a long array. It goes in many pieces, and needs both ranks all the way.
class Strided : base::Immovable {
 public:
  static constexpr int ints = 2'000'000;

  explicit Strided(int value) : data_(std::size_t{2} * ints, value) {
    MPI_Type_vector(ints, 1, 2, MPI_INT, &type_);
    MPI_Type_commit(&type_);
  }

  ~Strided() { MPI_Type_free(&type_); }

  void send_and_free(MPI_Comm comm) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(data_.data(), 1, type_, next_rank(), 0, comm, &request);
    MPI_Request_free(&request);
  }

  MPI_Request receive(MPI_Comm comm) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(data_.data(), 1, type_, previous_rank(), 0, comm, &request);
    return request;
  }

  // From the end, which a transfer that is still going on has yet to read.
  void overwrite() { std::fill(data_.rbegin(), data_.rend(), -1); }

  auto count(int value) const { return std::ranges::count(data_, value); }

 private:
  std::vector<int> data_;
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
};

MPI_Comm world_of(MPI_Session session) {
  Group group;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Group_from_session_pset(session, "mpi://WORLD", group.out());
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  return comm;
}

bool ends_cancelled(MPI_Request& request) {
  MPI_Status status;
  int flag = 0;
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &flag);
  return flag != 0;
}

// What the error handler saw.
int handlers_rank = -1;
MPI_Comm handlers_comm = MPI_COMM_NULL;

void ask_for_rank(MPI_Comm* comm, int* /*code*/, ...) {
  handlers_comm = *comm;
  MPI_Comm_rank(*comm, &handlers_rank);
}

Comm with_asking_handler() {
  Comm comm = duplicate();
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(ask_for_rank, &handler);
  MPI_Comm_set_errhandler(comm, handler);
  MPI_Errhandler_free(&handler);
  handlers_rank = -1;
  return comm;
}

TEST_CASE("disconnecting completes the transfers whose requests were freed") {
  Comm comm = duplicate();
  Strided outgoing{rank()};
  Strided incoming{-1};
  MPI_Request request = incoming.receive(comm);
  MPI_Request_free(&request);
  outgoing.send_and_free(comm);
  MPI_Comm_disconnect(comm.out());
  outgoing.overwrite();
  CHECK(incoming.count(previous_rank()) == Strided::ints);
}

TEST_CASE("the end of a session completes its freed sends, and passes over an unmatched receive") {
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Comm comm = world_of(session);
  MPI_Request unmatched = MPI_REQUEST_NULL;
  MPI_Irecv(nullptr, 0, MPI_INT, previous_rank(), 1, comm, &unmatched);
  MPI_Request_free(&unmatched);

  Strided outgoing{rank()};
  Strided incoming{-1};
  MPI_Request request = incoming.receive(comm);
  if (rank() == 0) {
    outgoing.send_and_free(comm);
  }
  if (previous_rank() != 0) {
    CHECK(ends_cancelled(request));
  } else if (rank() == 0) {
    MPI_Request_free(&request);
  } else {
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
  outgoing.overwrite();
  CHECK(incoming.count(0) == (previous_rank() == 0 ? Strided::ints : 0));
}

TEST_CASE("a synchronous send can be cancelled after its receiver has freed the communicator") {
  const int bytes = GENERATE(from_range(message_sizes));
  const bool is_sent_first = GENERATE(true, false);
  const bool is_received = is_sent_first && GENERATE(true, false);
  if (size() == 1) {
    return;
  }
  Comm comm = duplicate();
  std::vector<std::byte> data(bytes);
  MPI_Request request = MPI_REQUEST_NULL;
  const auto send = [&] { MPI_Issend(data.data(), bytes, MPI_BYTE, 1, 0, comm, &request); };
  if (rank() == 0 && is_sent_first) {
    send();
  }
  if (rank() == 1) {
    if (is_received) {
      MPI_Recv(data.data(), bytes, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
    } else if (is_sent_first) {
      MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(comm.out());
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank() == 0) {
    if (!is_sent_first) {
      send();
    }
    CHECK(ends_cancelled(request) == !is_received);
  }
}

// A send that has no credit left would wait for a receive that never comes.
TEST_CASE("messages that a freed communicator never received give back their credit") {
  const bool is_freed_first = GENERATE(true, false);
  constexpr int rounds = 200;
  const std::vector<std::byte> data(4000);
  int buffered = 0;
  for (int round = 0; round < rounds; ++round) {
    Comm comm = duplicate();
    if (rank() == 1 && is_freed_first) {
      MPI_Comm_free(comm.out());
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank() == 0) {
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Isend(data.data(), 4000, MPI_BYTE, next_rank(), 0, comm, &request);
      buffered += ends_cancelled(request) ? 0 : 1;
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  CHECK(buffered == (rank() == 0 ? rounds : 0));
}

TEST_CASE("an error handler can use a communicator that was freed with a receive in flight") {
  const bool in_batch = GENERATE(false, true);
  Comm comm = with_asking_handler();
  const std::array<int, 2> too_long{};
  int room = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&room, 1, MPI_INT, previous_rank(), 0, comm, &request);
  MPI_Send(too_long.data(), 2, MPI_INT, next_rank(), 0, comm);
  MPI_Comm_free(comm.out());
  if (in_batch) {
    CHECK(MPI_Waitall(1, &request, MPI_STATUSES_IGNORE) == MPI_ERR_IN_STATUS);
  } else {
    CHECK(error_class(MPI_Wait(&request, MPI_STATUS_IGNORE)) == MPI_ERR_TRUNCATE);
  }
  CHECK(handlers_rank == rank());

  const AllErrorsReturn returning;
  CHECK(error_class(MPI_Comm_rank(handlers_comm, &room)) == MPI_ERR_COMM);
}

TEST_CASE("so can the handler of a request that is misused") {
  Comm comm = with_asking_handler();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(nullptr, 0, MPI_INT, previous_rank(), 0, comm, &request);
  MPI_Comm_free(comm.out());
  CHECK(error_class(MPI_Start(&request)) == MPI_ERR_REQUEST);
  CHECK(handlers_rank == rank());
  CHECK(ends_cancelled(request));
}

}  // namespace
}  // namespace weft::test
