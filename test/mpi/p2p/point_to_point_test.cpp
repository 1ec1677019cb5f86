// Sends, receives and probes of host memory, in every mode, and what bad arguments do to them.
#include <algorithm>
#include <climits>
#include <numeric>
#include <vector>

#include "mpi/p2p/point_to_point_ring.hpp"

namespace weft::test {
namespace {

using Bytes = std::vector<std::byte>;

constexpr int large = message_sizes.back();

bool is_done(MPI_Request& request) {
  int flag = 0;
  MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  return flag != 0;
}

void receive_pattern(int seed, int bytes, int tag, MPI_Comm comm = MPI_COMM_WORLD) {
  Bytes incoming(bytes);
  MPI_Recv(incoming.data(), bytes, MPI_BYTE, previous_rank(), tag, comm, MPI_STATUS_IGNORE);
  CHECK(mismatch(incoming, pattern(seed, bytes)) == "");
}

void check_from_proc_null(const MPI_Status& status) {
  CHECK(status.MPI_SOURCE == MPI_PROC_NULL);
  CHECK(status.MPI_TAG == MPI_ANY_TAG);
  CHECK(count_in(status) == 0);
}

TEST_CASE("every blocking mode delivers every size with its envelope") {
  Bytes attached(large + MPI_BSEND_OVERHEAD);
  MPI_Buffer_attach(attached.data(), static_cast<int>(attached.size()));
  for (const auto send : {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend}) {
    for (const int bytes : message_sizes) {
      Memory incoming{MemoryKind::host, large};
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Irecv(incoming.data(), large, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
                &request);
      MPI_Barrier(MPI_COMM_WORLD);
      send(pattern(rank(), bytes).data(), bytes, MPI_BYTE, next_rank(), INT_MAX, MPI_COMM_WORLD);
      MPI_Status status{.MPI_ERROR = 77};
      MPI_Wait(&request, &status);
      CHECK(incoming.mismatch(pattern(previous_rank(), bytes)) == "");
      CHECK(status.MPI_SOURCE == previous_rank());
      CHECK(status.MPI_TAG == INT_MAX);
      CHECK(status.MPI_ERROR == 77);
      CHECK(count_in(status) == bytes);
      CHECK(request == MPI_REQUEST_NULL);
    }
  }
  void* address = nullptr;
  int bytes = 0;
  MPI_Buffer_detach(&address, &bytes);
  CHECK(address == attached.data());
  CHECK(bytes == std::ssize(attached));
}

TEST_CASE("messages of all nonblocking modes and sizes arrive in the order sent") {
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  std::vector<Bytes> outgoing;
  std::vector<MPI_Request> requests;
  for (const auto start : {MPI_Isend, MPI_Issend, MPI_Ibsend}) {
    for (const int bytes : {large, 8, 3000, 0}) {
      outgoing.push_back(pattern(outgoing.size(), bytes));
      start(outgoing.back().data(), bytes, MPI_BYTE, next_rank(), 1, MPI_COMM_WORLD,
            &requests.emplace_back());
    }
  }
  for (int index = 0; index < std::ssize(outgoing); ++index) {
    receive_pattern(index, static_cast<int>(outgoing[index].size()), MPI_ANY_TAG);
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  void* address = nullptr;
  MPI_Count bytes = 0;
  MPI_Buffer_detach_c(&address, &bytes);
  CHECK(address == MPI_BUFFER_AUTOMATIC);
}

TEST_CASE("a synchronous send ends only once it is received") {
  const Bytes outgoing = pattern(1, 8);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Issend(outgoing.data(), 8, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD, &request);
  MPI_Probe(previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK_FALSE(is_done(request));
  MPI_Barrier(MPI_COMM_WORLD);
  receive_pattern(1, 8, 0);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

TEST_CASE("a buffered send needs room, which returns when its message has left") {
  const ErrorsReturn returning;
  const Bytes outgoing = pattern(2, large);
  const auto bsend = [&] {
    return MPI_Bsend(outgoing.data(), large, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD);
  };
  CHECK(bsend() == MPI_ERR_BUFFER);

  Bytes attached(large + MPI_BSEND_OVERHEAD);
  MPI_Comm_attach_buffer(MPI_COMM_WORLD, attached.data(), static_cast<int>(attached.size()));
  CHECK(MPI_Comm_attach_buffer(MPI_COMM_WORLD, MPI_BUFFER_AUTOMATIC, 0) == MPI_ERR_BUFFER);
  for (int round = 0; round < 2; ++round) {
    CHECK(bsend() == MPI_SUCCESS);
    CHECK(bsend() == MPI_ERR_BUFFER);
    MPI_Request flush = MPI_REQUEST_NULL;
    MPI_Comm_iflush_buffer(MPI_COMM_WORLD, &flush);
    CHECK_FALSE(is_done(flush));
    MPI_Barrier(MPI_COMM_WORLD);
    receive_pattern(2, large, 0);
    MPI_Wait(&flush, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  void* address = nullptr;
  int bytes = 0;
  MPI_Comm_detach_buffer(MPI_COMM_WORLD, &address, &bytes);
  CHECK(address == attached.data());
}

TEST_CASE("buffered messages that leave out of order do not overwrite each other") {
  constexpr int messages = 3;
  Bytes attached(std::size_t{messages} * (large + MPI_BSEND_OVERHEAD));
  MPI_Buffer_attach(attached.data(), static_cast<int>(attached.size()));
  const auto bsend = [&](int tag) {
    MPI_Bsend(pattern(tag, large).data(), large, MPI_BYTE, next_rank(), tag, MPI_COMM_WORLD);
  };
  for (int tag = 0; tag < messages; ++tag) {
    bsend(tag);
  }
  // The first of these leaves a gap in the middle, and the second one at the front.
  for (const int tag : {1, 0}) {
    receive_pattern(tag, large, tag);
    MPI_Sendrecv(nullptr, 0, MPI_BYTE, previous_rank(), 99, nullptr, 0, MPI_BYTE, next_rank(), 99,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    bsend(messages + tag);
  }
  for (const int tag : {3, 4, 2}) {
    receive_pattern(tag, large, tag);
  }
  void* address = nullptr;
  int bytes = 0;
  MPI_Buffer_detach(&address, &bytes);
}

TEST_CASE("a freed communicator's buffer is the program's again") {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  Bytes attached(large + MPI_BSEND_OVERHEAD);
  MPI_Comm_attach_buffer(comm, attached.data(), static_cast<int>(attached.size()));
  Bytes incoming(large);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(incoming.data(), large, MPI_BYTE, previous_rank(), 0, comm, &request);
  MPI_Bsend(pattern(3, large).data(), large, MPI_BYTE, next_rank(), 0, comm);
  MPI_Comm_free(&comm);
  std::ranges::fill(attached, std::byte{0});
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(mismatch(incoming, pattern(3, large)) == "");
}

TEST_CASE("sendrecv shifts data round a ring at every size") {
  for (const int bytes : message_sizes) {
    const Bytes outgoing = pattern(rank(), bytes);
    Bytes incoming(bytes);
    MPI_Status status;
    MPI_Sendrecv(outgoing.data(), bytes, MPI_BYTE, next_rank(), 4, incoming.data(), bytes, MPI_BYTE,
                 previous_rank(), 4, MPI_COMM_WORLD, &status);
    CHECK(mismatch(incoming, pattern(previous_rank(), bytes)) == "");
    CHECK(count_in(status) == bytes);

    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isendrecv(outgoing.data(), bytes, MPI_BYTE, previous_rank(), 5, incoming.data(), bytes,
                  MPI_BYTE, MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, &status);
    CHECK(mismatch(incoming, pattern(next_rank(), bytes)) == "");
    CHECK(status.MPI_SOURCE == next_rank());
  }
}

TEST_CASE("a probe describes a message and leaves it, and a matched probe takes it") {
  int flag = 1;
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Iprobe(MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
  CHECK(flag == 0);
  MPI_Improbe(MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &flag, &message, MPI_STATUS_IGNORE);
  CHECK(flag == 0);

  for (const int bytes : message_sizes) {
    const std::array outgoing{pattern(0, bytes), pattern(1, bytes), pattern(2, bytes)};
    std::array<MPI_Request, 4> requests{};
    for (int index = 0; index < 3; ++index) {
      MPI_Isend(outgoing[index].data(), bytes, MPI_BYTE, next_rank(), 6, MPI_COMM_WORLD,
                &requests[index]);
    }
    MPI_Status status;
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    CHECK(count_in(status) == bytes);
    CHECK(status.MPI_TAG == 6);

    MPI_Message second = MPI_MESSAGE_NULL;
    MPI_Mprobe(previous_rank(), 6, MPI_COMM_WORLD, &message, &status);
    for (flag = 0; flag == 0;) {
      MPI_Improbe(previous_rank(), 6, MPI_COMM_WORLD, &flag, &second, &status);
    }
    receive_pattern(2, bytes, 6);
    std::array incoming{Bytes(bytes), Bytes(bytes)};
    MPI_Imrecv(incoming[1].data(), bytes, MPI_BYTE, &second, &requests[3]);
    MPI_Mrecv(incoming[0].data(), bytes, MPI_BYTE, &message, &status);
    MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
    CHECK(mismatch(incoming[0], outgoing[0]) == "");
    CHECK(mismatch(incoming[1], outgoing[1]) == "");
    CHECK((message == MPI_MESSAGE_NULL && second == MPI_MESSAGE_NULL));
  }
}

TEST_CASE("every call with MPI_PROC_NULL ends at once and moves nothing") {
  int value = 5;
  MPI_Status status;
  for (const auto send : {MPI_Send, MPI_Ssend, MPI_Bsend}) {
    send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
  }
  MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status);
  check_from_proc_null(status);
  MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, MPI_COMM_WORLD,
                       &(status = {}));
  check_from_proc_null(status);
  MPI_Probe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &(status = {}));
  check_from_proc_null(status);

  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  CHECK(message == MPI_MESSAGE_NO_PROC);
  std::array<MPI_Request, 3> requests{};
  MPI_Imrecv(&value, 1, MPI_INT, &message, requests.data());
  MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Precv_init(&value, 1, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                 &requests[2]);
  MPI_Start(&requests[2]);
  std::array<MPI_Status, 3> statuses{};
  MPI_Waitall(3, requests.data(), statuses.data());
  std::ranges::for_each(statuses, check_from_proc_null);
  MPI_Request_free(&requests[2]);
  CHECK(value == 5);
}

TEST_CASE("a communicator and a type that are freed still serve operations in flight") {
  constexpr int count = 50'000;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Datatype every_other = MPI_DATATYPE_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Type_vector(count, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  std::vector<int> outgoing(count);
  std::iota(outgoing.begin(), outgoing.end(), 0);
  std::vector<int> incoming(std::size_t{2} * count, -1);
  std::array<MPI_Request, 2> requests{};
  MPI_Recv_init(incoming.data(), 1, every_other, previous_rank(), 0, comm, requests.data());
  MPI_Issend(outgoing.data(), count, MPI_INT, next_rank(), 0, comm, &requests[1]);
  MPI_Type_free(&every_other);
  MPI_Comm_free(&comm);
  MPI_Start(requests.data());
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  MPI_Request_free(requests.data());
  CHECK(incoming[2 * count - 2] == count - 1);
  CHECK(incoming[2 * count - 1] == -1);
}

TEST_CASE("a message that is too long is cut, and nothing is written past the buffer") {
  const ErrorsReturn returning;
  for (const int bytes : {8, 3000, large}) {
    const Bytes outgoing = pattern(7, bytes);
    Memory incoming{MemoryKind::host, static_cast<std::size_t>(bytes / 2)};
    const int code =
        MPI_Sendrecv(outgoing.data(), bytes, MPI_BYTE, next_rank(), 0, incoming.data(), bytes / 2,
                     MPI_BYTE, previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(code == MPI_ERR_TRUNCATE);
    CHECK(error_text(code).find("does not fit") != std::string::npos);
    CHECK(incoming.mismatch(7) == "");
  }
}

TEST_CASE("each bad argument has its own error class") {
  const ErrorsReturn on_world;
  const ErrorsReturn on_self{MPI_COMM_SELF};
  MPI_Comm world = MPI_COMM_WORLD;
  int value = 0;
  CHECK(MPI_Send(&value, 1, MPI_INT, size(), 0, world) == MPI_ERR_RANK);
  CHECK(MPI_Send(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, world) == MPI_ERR_RANK);
  CHECK(MPI_Recv(&value, 1, MPI_INT, MPI_ROOT, 0, world, MPI_STATUS_IGNORE) == MPI_ERR_RANK);
  CHECK(MPI_Send(&value, 1, MPI_INT, 0, MPI_ANY_TAG, world) == MPI_ERR_TAG);
  CHECK(MPI_Probe(0, -1, world, MPI_STATUS_IGNORE) == MPI_ERR_TAG);
  CHECK(MPI_Send(&value, -1, MPI_INT, 0, 0, world) == MPI_ERR_COUNT);
  CHECK(MPI_Send_c(&value, INT64_MAX, MPI_INT, 0, 0, world) == MPI_ERR_COUNT);
  CHECK(MPI_Send(nullptr, 1, MPI_INT, 0, 0, world) == MPI_ERR_BUFFER);
  CHECK(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, world) == MPI_ERR_BUFFER);
  CHECK(MPI_Send(&value, 1, MPI_DATATYPE_NULL, 0, 0, world) == MPI_ERR_TYPE);
  CHECK(MPI_Send(&value, 1, MPI_Type_fromint(-1), 0, 0, world) == MPI_ERR_TYPE);
  CHECK(MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_NULL) == MPI_ERR_COMM);
  CHECK(MPI_Send(&value, 1, MPI_INT, 0, 0, reinterpret_cast<MPI_Comm>(&value)) == MPI_ERR_COMM);
  CHECK(MPI_Isend(&value, 1, MPI_INT, 0, 0, world, nullptr) == MPI_ERR_ARG);

  MPI_Comm freed = MPI_COMM_NULL;
  MPI_Comm successor = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_SELF, &freed);
  MPI_Comm stale = freed;
  MPI_Comm_free(&freed);
  MPI_Comm_dup(MPI_COMM_SELF, &successor);
  CHECK(MPI_Send(&value, 1, MPI_INT, 0, 0, stale) == MPI_ERR_COMM);
  MPI_Comm_free(&successor);

  MPI_Message none = MPI_MESSAGE_NULL;
  CHECK(MPI_Mrecv(&value, 1, MPI_INT, &none, MPI_STATUS_IGNORE) == MPI_ERR_REQUEST);
}

}  // namespace
}  // namespace weft::test
