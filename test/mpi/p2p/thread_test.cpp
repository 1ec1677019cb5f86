// Several threads in MPI at once.
#include <atomic>
#include <functional>
#include <thread>
#include <vector>

#include "mpi/io/files.hpp"
#include "mpi/p2p/point_to_point_ring.hpp"

namespace weft::test {
namespace {

constexpr int threads = 4;

// Runs `work(thread)` on each of the threads, and adds up what they return.
int sum_over_threads(const std::function<int(int)>& work) {
  std::atomic<int> sum = 0;
  {
    std::vector<std::jthread> running;
    running.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) {
      running.emplace_back([&, thread] { sum += work(thread); });
    }
  }
  return sum;
}

TEST_CASE("threads exchange messages of every size and mode side by side") {
  constexpr int rounds = 48;
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  const int intact = sum_over_threads([](int thread) {
    int count = 0;
    for (int round = 0; round < rounds; ++round) {
      const int bytes = message_sizes[(round + thread) % message_sizes.size()];
      const std::vector<std::byte> outgoing = pattern(round * threads + thread, bytes);
      std::vector<std::byte> incoming(bytes);
      MPI_Request request = MPI_REQUEST_NULL;
      std::array{MPI_Isend, MPI_Issend, MPI_Ibsend}[round % 3](
          outgoing.data(), bytes, MPI_BYTE, next_rank(), thread, MPI_COMM_WORLD, &request);
      MPI_Recv(incoming.data(), bytes, MPI_BYTE, previous_rank(), thread, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      count += incoming == outgoing ? 1 : 0;
    }
    return count;
  });
  CHECK(intact == threads * rounds);
  void* address = nullptr;
  int bytes = 0;
  MPI_Buffer_detach(&address, &bytes);
}

TEST_CASE("threads append to one file, blocking and not, and no record is lost") {
  constexpr int each = 25;
  const TestFile file{MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE};
  const int failures = sum_over_threads([&file](int thread) {
    int count = 0;
    for (int index = 0; index < each; ++index) {
      const int record = (rank() * threads + thread) * each + index;
      MPI_Request request = MPI_REQUEST_NULL;
      count += index % 2 == 0 ? MPI_File_write_shared(file, &record, 1, MPI_INT, MPI_STATUS_IGNORE)
                              : MPI_File_iwrite_shared(file, &record, 1, MPI_INT, &request);
      count += MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return count;
  });
  CHECK(failures == 0);
  std::vector<int> records = file.contents<int>();
  std::ranges::sort(records);
  CHECK(records == counting(size() * threads * each));
}

TEST_CASE("matched probes give each message to exactly one thread") {
  constexpr int each = 200;
  const int sum = sum_over_threads([](int thread) {
    int received = 0;
    for (int index = 0; index < each; ++index) {
      int value = thread * each + index;
      MPI_Send(&value, 1, MPI_INT, next_rank(), index, MPI_COMM_WORLD);
      MPI_Message message = MPI_MESSAGE_NULL;
      MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
      MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
      received += value;
    }
    return received;
  });
  CHECK(sum == threads * each * (threads * each - 1) / 2);
}

TEST_CASE("threads mark their own partitions ready") {
  std::array<int, threads> outgoing{};
  std::array<int, threads> incoming{};
  std::array<MPI_Request, 2> requests{};
  MPI_Psend_init(outgoing.data(), threads, 1, MPI_INT, next_rank(), 0, MPI_COMM_WORLD,
                 MPI_INFO_NULL, requests.data());
  MPI_Precv_init(incoming.data(), threads, 1, MPI_INT, previous_rank(), 0, MPI_COMM_WORLD,
                 MPI_INFO_NULL, &requests[1]);
  MPI_Startall(2, requests.data());
  const int sum = sum_over_threads([&](int thread) {
    outgoing[thread] = 1 << thread;
    MPI_Pready(thread, requests[0]);
    for (int arrived = 0; arrived == 0;) {
      MPI_Parrived(requests[1], thread, &arrived);
    }
    return incoming[thread];
  });
  CHECK(sum == (1 << threads) - 1);
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  MPI_Request_free(requests.data());
  MPI_Request_free(&requests[1]);
}

TEST_CASE("one thread's wait does not keep another from completing or cancelling its request") {
  std::array<MPI_Request, 2> requests{};
  MPI_Grequest_start(nullptr, nullptr, nullptr, nullptr, requests.data());
  MPI_Irecv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[1]);
  int is_main = -1;
  std::jthread other{[&is_main, copies = requests]() mutable {
    MPI_Is_thread_main(&is_main);
    MPI_Cancel(&copies[1]);
    MPI_Grequest_complete(copies[0]);
  }};
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  other.join();
  CHECK(is_main == 0);
}

TEST_CASE("threads create and free handles, sessions among them, and meet errors of their own") {
  constexpr int rounds = 100;
  const ErrorsReturn returning{MPI_COMM_SELF};
  const int right = sum_over_threads([](int thread) {
    int count = 0;
    for (int round = 0; round < rounds; ++round) {
      MPI_Info info = MPI_INFO_NULL;
      MPI_Session session = MPI_SESSION_NULL;
      MPI_Datatype type = MPI_DATATYPE_NULL;
      MPI_Info_create(&info);
      MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
      MPI_Type_contiguous(thread, MPI_CHAR, &type);
      const int code = MPI_Send(nullptr, 0, MPI_INT, 100 + thread, 0, MPI_COMM_SELF);
      int bytes = 0;
      MPI_Type_size(type, &bytes);
      const bool own_cause =
          error_text(code).find(std::to_string(100 + thread)) != std::string::npos;
      count += bytes == thread && own_cause ? 1 : 0;
      MPI_Type_free(&type);
      MPI_Session_finalize(&session);
      MPI_Info_free(&info);
    }
    return count;
  });
  CHECK(right == threads * rounds);
}

}  // namespace
}  // namespace weft::test
