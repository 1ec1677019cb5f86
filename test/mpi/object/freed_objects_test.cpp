// Operations whose requests or communicators are freed before they end.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <latch>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "mpi/comm/communicators.hpp"
#include "mpi/p2p/point_to_point_ring.hpp"

namespace weft::test {
namespace {

// Every second int of a long array. It goes in many chunks, and needs both ranks all the way.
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

  // Its receive is never matched.
  void exchange_and_free(MPI_Comm comm) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isendrecv(data_.data(), 1, type_, next_rank(), 0, nullptr, 0, MPI_INT, next_rank(), 2, comm,
                  &request);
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

// Two threads of rank 0 end the last two sessions, while rank 1 has yet to receive from either.
void end_last_sessions_side_by_side() {
  constexpr int ints = 300'000;
  constexpr int ending_tag = 1;
  std::array<MPI_Session, 2> sessions{};
  std::array<MPI_Comm, 2> comms{};
  for (const int index : {0, 1}) {
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &sessions[index]);
    comms[index] = world_of(sessions[index]);
  }
  const auto end = [&](int index) {
    MPI_Comm_free(&comms[index]);
    MPI_Session_finalize(&sessions[index]);
  };
  std::latch both_have_sent{2};
  const auto send_and_end = [&](int index) {
    std::vector<int> data(ints, 1);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(data.data(), ints, MPI_INT, 1, 0, comms[index], &request);
    MPI_Request_free(&request);
    both_have_sent.arrive_and_wait();
    MPI_Send(nullptr, 0, MPI_INT, 1, ending_tag, comms[index]);
    end(index);
    std::ranges::fill(data, -1);
  };

  if (rank(comms[0]) == 0 && size(comms[0]) > 1) {
    const std::jthread first{send_and_end, 0};
    send_and_end(1);
    return;
  }
  if (rank(comms[0]) == 1) {
    for (MPI_Comm comm : comms) {
      MPI_Recv(nullptr, 0, MPI_INT, 0, ending_tag, comm, MPI_STATUS_IGNORE);
    }
    for (const int index : {1, 0}) {
      std::vector<int> data(ints);
      MPI_Recv(data.data(), ints, MPI_INT, 0, 0, comms[index], MPI_STATUS_IGNORE);
      if (std::ranges::count(data, 1) != ints) {
        throw std::runtime_error{"a session ended before its freed send"};
      }
    }
  }
  end(0);
  end(1);
}

// Each sender gets the least credit that there is, which is 256 KiB.
const bool is_configured =
    configure({.before_init = [] { setenv("WEFT_UNEXPECTED_LIMIT", "256K", 1); },
               .after_finalize = end_last_sessions_side_by_side});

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

Comm with_handler(MPI_Comm_errhandler_function* function) {
  Comm comm = duplicate();
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(function, &handler);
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
  const bool exchanges = GENERATE(false, true);
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Comm comm = world_of(session);
  MPI_Request unmatched = MPI_REQUEST_NULL;
  MPI_Irecv(nullptr, 0, MPI_INT, previous_rank(), 1, comm, &unmatched);
  MPI_Request_free(&unmatched);

  Strided outgoing{rank()};
  Strided incoming{-1};
  MPI_Request request = incoming.receive(comm);
  if (rank() == 0 && exchanges) {
    outgoing.exchange_and_free(comm);
  } else if (rank() == 0) {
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

TEST_CASE("a synchronous send can be cancelled after its receiver has freed the communicator",
          "[needs_2_ranks]") {
  const int bytes = GENERATE(from_range(message_sizes));
  const bool is_sent_first = GENERATE(true, false);
  const bool is_received = is_sent_first && GENERATE(true, false);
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
    // A barrier may read no messages, and one that is unread still holds its credit. This one
    // comes behind it.
    MPI_Sendrecv(nullptr, 0, MPI_BYTE, next_rank(), 0, nullptr, 0, MPI_BYTE, previous_rank(), 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  CHECK(buffered == (rank() == 0 ? rounds : 0));
}

TEST_CASE("an error handler can use a communicator that was freed with a receive in flight") {
  const bool in_batch = GENERATE(false, true);
  Comm comm = with_handler(ask_for_rank);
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

MPI_Request second_failure = MPI_REQUEST_NULL;

void wait_then_call_again(MPI_Comm* comm, int* code, ...) {
  if (*code == MPI_ERR_OTHER) {
    ask_for_rank(comm, code);
  } else if (MPI_Request request = std::exchange(second_failure, MPI_REQUEST_NULL);
             request != MPI_REQUEST_NULL) {
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_call_errhandler(*comm, MPI_ERR_OTHER);
  }
}

TEST_CASE("the temporary handle of a handler outlasts another handler that runs inside it") {
  Comm comm = with_handler(wait_then_call_again);
  const int too_long = 0;
  MPI_Request first_failure = MPI_REQUEST_NULL;
  for (MPI_Request* request : {&first_failure, &second_failure}) {
    MPI_Irecv(nullptr, 0, MPI_INT, previous_rank(), 0, comm, request);
    MPI_Send(&too_long, 1, MPI_INT, next_rank(), 0, comm);
  }
  MPI_Comm_free(comm.out());
  MPI_Wait(&first_failure, MPI_STATUS_IGNORE);
  CHECK(handlers_rank == rank());
}

TEST_CASE("an error handler can use the freed communicator of a request that is misused") {
  Comm comm = with_handler(ask_for_rank);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(nullptr, 0, MPI_INT, previous_rank(), 0, comm, &request);
  MPI_Comm_free(comm.out());
  CHECK(error_class(MPI_Start(&request)) == MPI_ERR_REQUEST);
  CHECK(handlers_rank == rank());
  CHECK(ends_cancelled(request));
}

}  // namespace
}  // namespace weft::test
