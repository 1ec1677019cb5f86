// Completing, cancelling and freeing requests. A rank sends to itself where the order of events
// must be certain.
#include <string>
#include <utility>
#include <vector>

#include "mpi/p2p/point_to_point_ring.hpp"

namespace weft::test {
namespace {

MPI_Request receive_from_self(int& value, int tag, MPI_Comm comm = MPI_COMM_SELF) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&value, 1, MPI_INT, 0, tag, comm, &request);
  return request;
}

// Returns once the message has been received.
void send_to_self(int tag, int count = 1, MPI_Comm comm = MPI_COMM_SELF) {
  const std::vector<int> values(count, tag);
  MPI_Ssend(values.data(), count, MPI_INT, 0, tag, comm);
}

bool was_cancelled(const MPI_Status& status) {
  int flag = 0;
  MPI_Test_cancelled(&status, &flag);
  return flag != 0;
}

void check_empty(const MPI_Status& status) {
  CHECK(status.MPI_SOURCE == MPI_ANY_SOURCE);
  CHECK(status.MPI_TAG == MPI_ANY_TAG);
  CHECK(count_in(status) == 0);
}

// Three receives, with their positions as tags.
struct Receives {
  std::array<int, 3> values{};
  std::array<MPI_Request, 3> requests{receive_from_self(values[0], 0),
                                      receive_from_self(values[1], 1),
                                      receive_from_self(values[2], 2)};
  std::array<MPI_Status, 3> statuses{};
  std::array<int, 3> indices{};
  int index = -1;
  int count = -1;
  int flag = -1;
};

TEST_CASE_METHOD(Receives, "the any and some calls end exactly the requests that are done") {
  MPI_Testany(3, requests.data(), &index, &flag, statuses.data());
  CHECK((flag == 0 && index == MPI_UNDEFINED));
  MPI_Testsome(3, requests.data(), &count, indices.data(), statuses.data());
  CHECK(count == 0);

  send_to_self(1);
  MPI_Waitany(3, requests.data(), &index, statuses.data());
  CHECK((index == 1 && statuses[0].MPI_TAG == 1 && requests[1] == MPI_REQUEST_NULL));

  send_to_self(2);
  send_to_self(0);
  MPI_Waitsome(3, requests.data(), &count, indices.data(), statuses.data());
  CHECK((count == 2 && indices[0] == 0 && indices[1] == 2 && statuses[1].MPI_TAG == 2));
  CHECK(values == std::array{0, 1, 2});

  MPI_Waitsome(3, requests.data(), &count, indices.data(), statuses.data());
  CHECK(count == MPI_UNDEFINED);
  MPI_Testany(3, requests.data(), &index, &flag, statuses.data());
  CHECK((flag == 1 && index == MPI_UNDEFINED));
  check_empty(statuses[0]);
}

TEST_CASE_METHOD(Receives, "testall ends all requests or none, and get_status never ends any") {
  const auto posted = requests;
  send_to_self(2);
  MPI_Testall(3, requests.data(), &flag, statuses.data());
  CHECK(flag == 0);
  MPI_Request_get_status_all(3, requests.data(), &flag, statuses.data());
  CHECK(flag == 0);
  MPI_Request_get_status(requests[2], &flag, statuses.data());
  CHECK((flag == 1 && statuses[0].MPI_TAG == 2));
  MPI_Request_get_status_any(3, requests.data(), &index, &flag, MPI_STATUS_IGNORE);
  CHECK((flag == 1 && index == 2));

  send_to_self(0);
  MPI_Request_get_status_some(3, requests.data(), &count, indices.data(), MPI_STATUSES_IGNORE);
  CHECK((count == 2 && indices[1] == 2));
  CHECK(requests == posted);

  send_to_self(1);
  MPI_Testall(3, requests.data(), &flag, statuses.data());
  CHECK((flag == 1 && statuses[1].MPI_TAG == 1));
  CHECK(requests == std::array{MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL});
}

TEST_CASE_METHOD(Receives, "one failure among several is told through the statuses") {
  const ErrorsReturn returning{MPI_COMM_SELF};
  statuses.fill({.MPI_ERROR = -1});
  send_to_self(0);
  send_to_self(1, 2);
  send_to_self(2);
  CHECK(MPI_Testall(3, requests.data(), &flag, statuses.data()) == MPI_ERR_IN_STATUS);
  CHECK(flag == 1);
  CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS);
  CHECK(statuses[1].MPI_ERROR == MPI_ERR_TRUNCATE);
  CHECK(statuses[2].MPI_ERROR == MPI_SUCCESS);
  CHECK(requests[1] == MPI_REQUEST_NULL);
}

MPI_Comm blamed = MPI_COMM_NULL;
int blamed_for = MPI_SUCCESS;

void note_blame(MPI_Comm* comm, int* code, ...) {
  blamed = *comm;
  blamed_for = *code;
}

TEST_CASE("a request's error goes to the handler of its communicator") {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(note_blame, &handler);
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_SELF, &comm);
  MPI_Comm_set_errhandler(comm, handler);

  int value = 0;
  MPI_Request request = receive_from_self(value, 0, comm);
  CHECK(MPI_Startall(1, &request) == MPI_ERR_REQUEST);
  CHECK(std::exchange(blamed, MPI_COMM_NULL) == comm);
  send_to_self(0, 2, comm);
  CHECK(MPI_Waitall(1, &request, MPI_STATUSES_IGNORE) == MPI_ERR_IN_STATUS);
  CHECK((blamed == comm && blamed_for == MPI_ERR_TRUNCATE));
  MPI_Comm_free(&comm);
  MPI_Errhandler_free(&handler);
}

TEST_CASE("a persistent request keeps its handle, and counts as null while inactive") {
  const ErrorsReturn returning{MPI_COMM_SELF};
  int value = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Recv_init(&value, 1, MPI_INT, 0, 5, MPI_COMM_SELF, &request);
  MPI_Request handle = request;
  MPI_Status status{};
  MPI_Wait(&request, &status);
  check_empty(status);

  MPI_Start(&request);
  CHECK(MPI_Start(&request) == MPI_ERR_REQUEST);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  CHECK(was_cancelled(status));

  MPI_Start(&request);
  send_to_self(5);
  MPI_Wait(&request, &status);
  CHECK((value == 5 && request == handle && !was_cancelled(status)));
  MPI_Request_free(&request);
  CHECK(MPI_Wait(&handle, &status) == MPI_ERR_REQUEST);
  CHECK(MPI_Request_free(&request) == MPI_ERR_REQUEST);
  CHECK(MPI_Waitall(-1, &request, &status) == MPI_ERR_COUNT);
}

TEST_CASE("cancelling withdraws what is unmatched and spares what is not") {
  int value = 1;
  MPI_Status status;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Issend(&value, 1, MPI_INT, next_rank(), 0, MPI_COMM_WORLD, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  CHECK(was_cancelled(status));
  MPI_Barrier(MPI_COMM_WORLD);
  int found = 0;
  MPI_Iprobe(previous_rank(), 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  CHECK(found == 0);

  request = receive_from_self(value, 8);
  send_to_self(8);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  CHECK((value == 8 && !was_cancelled(status)));
}

TEST_CASE("cancelling an exchange withdraws both halves, unless a message has come in") {
  const bool replaces = GENERATE(false, true);
  const bool has_come = GENERATE(false, true);
  constexpr int count = message_sizes.back();
  const std::vector<int> outgoing(count, 1);
  std::vector<int> incoming = outgoing;
  MPI_Request request = MPI_REQUEST_NULL;
  if (replaces) {
    MPI_Isendrecv_replace(incoming.data(), count, MPI_INT, 0, 5, 0, 6, MPI_COMM_SELF, &request);
  } else {
    MPI_Isendrecv(outgoing.data(), count, MPI_INT, 0, 5, incoming.data(), count, MPI_INT, 0, 6,
                  MPI_COMM_SELF, &request);
  }
  if (has_come) {
    send_to_self(6);
  }
  MPI_Cancel(&request);
  if (has_come) {
    std::vector<int> sent(count);
    MPI_Recv(sent.data(), count, MPI_INT, 0, 5, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK((sent == outgoing));
  }
  MPI_Status status;
  MPI_Wait(&request, &status);
  CHECK(was_cancelled(status) == !has_come);
  CHECK(incoming.front() == (has_come ? 6 : 1));
  int found = 0;
  MPI_Iprobe(0, 5, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
  CHECK(found == 0);
}

TEST_CASE("cancelling an exchange that receives from MPI_PROC_NULL withdraws its send") {
  std::vector<int> data(message_sizes.back());
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isendrecv_replace(data.data(), message_sizes.back(), MPI_INT, 0, 5, MPI_PROC_NULL, 6,
                        MPI_COMM_SELF, &request);
  MPI_Cancel(&request);
  MPI_Status status;
  MPI_Wait(&request, &status);
  CHECK(was_cancelled(status));
}

TEST_CASE("an operation goes on after its request is freed") {
  constexpr int bytes = message_sizes.back();
  const std::vector<std::byte> outgoing = pattern(rank(), bytes);
  std::vector<std::byte> incoming(bytes);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(outgoing.data(), bytes, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD, &request);
  MPI_Request_free(&request);
  CHECK(request == MPI_REQUEST_NULL);
  MPI_Recv(incoming.data(), bytes, MPI_BYTE, previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  CHECK(mismatch(incoming, pattern(previous_rank(), bytes)) == "");
  MPI_Barrier(MPI_COMM_WORLD);

  int value = 0;
  request = receive_from_self(value, 3);
  MPI_Request_free(&request);
  send_to_self(3);
  CHECK(value == 3);
}

TEST_CASE("a hundred thousand requests can be outstanding") {
  constexpr int count = 100'000;
  std::vector<int> values(count, -1);
  std::vector<MPI_Request> requests(count);
  for (int tag = 0; tag < count; ++tag) {
    requests[tag] = receive_from_self(values[tag], tag);
  }
  for (int tag = count - 1; tag >= 0; --tag) {
    MPI_Send(&tag, 1, MPI_INT, 0, tag, MPI_COMM_SELF);
  }
  CHECK(MPI_Request_fromint(MPI_Request_toint(requests.back())) == requests.back());
  MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
  CHECK((values.front() == 0 && values.back() == count - 1));
}

// Notes the callbacks of a generalized request, each of which calls MPI.
struct Generalized {
  Generalized() { MPI_Grequest_start(query, free, cancel, this, &request); }

  static int query(void* self, MPI_Status* status) {
    MPI_Status_set_elements(status, MPI_INT, 3);
    MPI_Status_set_tag(status, 11);
    return note(self, "query ");
  }

  static int free(void* self) { return note(self, "free "); }
  static int cancel(void* self, int complete) { return note(self, complete ? "late " : "cancel "); }

  static int note(void* self, const char* event) {
    static_cast<Generalized*>(self)->events += event;
    return static_cast<Generalized*>(self)->result;
  }

  MPI_Request request = MPI_REQUEST_NULL;
  std::string events;
  int result = MPI_SUCCESS;
};

TEST_CASE_METHOD(Generalized, "a generalized request is queried and then freed") {
  int flag = 1;
  MPI_Status status;
  MPI_Test(&request, &flag, &status);
  CHECK(flag == 0);
  MPI_Cancel(&request);
  MPI_Grequest_complete(request);
  MPI_Cancel(&request);
  MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
  MPI_Wait(&request, &status);
  CHECK(events == "cancel late query query free ");
  CHECK((status.MPI_TAG == 11 && count_in(status, MPI_INT) == 3));
}

TEST_CASE_METHOD(Generalized, "a generalized request that is freed early waits for completion") {
  MPI_Request copy = request;
  MPI_Request_free(&request);
  CHECK(events.empty());
  MPI_Grequest_complete(copy);
  CHECK(events == "free ");
}

TEST_CASE_METHOD(Generalized, "a callback's error is that of the wait") {
  const ErrorsReturn returning{MPI_COMM_SELF};
  result = MPI_ERR_IO;
  MPI_Grequest_complete(request);
  CHECK(MPI_Grequest_complete(request) == MPI_ERR_REQUEST);
  CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_ERR_IO);
  CHECK(events == "query free ");
}

TEST_CASE_METHOD(Generalized, "a query's error is not that of a later call") {
  const ErrorsReturn returning{MPI_COMM_SELF};
  result = MPI_ERR_IO;
  MPI_Grequest_complete(request);
  int flag = 0;
  CHECK(MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE) == MPI_ERR_IO);
  result = MPI_SUCCESS;
  const bool waits = GENERATE(true, false);
  CHECK((waits ? MPI_Wait(&request, MPI_STATUS_IGNORE) : MPI_Request_free(&request)) ==
        MPI_SUCCESS);
}

TEST_CASE("a status keeps every field through its accessors and its Fortran forms") {
  MPI_Status status{};
  MPI_Status_set_source(&status, 4);
  MPI_Status_set_tag(&status, 5);
  MPI_Status_set_error(&status, 6);
  MPI_Status_set_cancelled(&status, 1);
  MPI_Status_set_elements(&status, MPI_BYTE, 7);

  std::array<MPI_Fint, MPI_F_STATUS_SIZE> integers{};
  MPI_F08_status modern{};
  MPI_Status_c2f(&status, integers.data());
  CHECK(integers[MPI_F_TAG] == 5);
  MPI_Status_f2f08(integers.data(), &modern);
  CHECK(modern.MPI_ERROR == 6);
  MPI_Status_f082c(&modern, &(status = {}));
  MPI_Status_c2f08(&status, &(modern = {}));
  MPI_Status_f082f(&modern, (integers = {}).data());
  MPI_Status_f2c(integers.data(), &(status = {}));

  std::array<int, 3> fields{};
  MPI_Status_get_source(&status, fields.data());
  MPI_Status_get_tag(&status, &fields[1]);
  MPI_Status_get_error(&status, &fields[2]);
  CHECK(fields == std::array{4, 5, 6});
  CHECK((was_cancelled(status) && count_in(status) == 7));
}

}  // namespace
}  // namespace weft::test
