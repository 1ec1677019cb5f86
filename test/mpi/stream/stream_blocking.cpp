// A stream that is blocked on an enqueued call is released whatever the program does meanwhile.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <thread>
#include <vector>

#include "mpi/stream/fixture.hpp"
#include "support/standard_error.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

// Rank 0's stream waits for a message that rank 1 sends only after `meanwhile` has begun.
void with_rank_0_blocked(const StreamFixture& fixture, const std::function<void()>& meanwhile,
                         bool rank_1_enqueues = true) {
  const Memory data = holding(words_of(rank(), 5000));
  if (rank() == 0) {
    MPIX_Recv_enqueue(data.data(), 5000, MPI_UINT32_T, 1, 0, fixture.comm, MPI_STATUS_IGNORE);
    CHECK(CUDA(cuStreamQuery).attempt(fixture.cuda) == CUDA_ERROR_NOT_READY);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  meanwhile();
  if (rank() == 1) {
    std::this_thread::sleep_for(30ms);
    const auto send = rank_1_enqueues ? MPIX_Send_enqueue : MPI_Send;
    send(data.data(), 5000, MPI_UINT32_T, 0, 0, fixture.comm);
  }
  fixture.synchronize();
  CHECK(mismatch(data, words_of(rank() == 0 ? 1 : rank(), 5000)) == "");
}

std::jthread free_in_another_thread() {
  return std::jthread{[device = own_device()] {
    const Memory freed{MemoryKind::device, 1'000'000, {device}};
  }};
}

TEST_CASE("a blocked stream is released while its process synchronises, frees or loads a kernel",
          "[needs_2_ranks]") {
  const StreamFixture fixture{relayed_or_direct(GENERATE(false, true))};
  with_rank_0_blocked(fixture, [] { CUDA(cuCtxSynchronize)(); });
  with_rank_0_blocked(fixture, [] { blank(1'000'000); });
  with_rank_0_blocked(fixture, [] { blank(1'000'000, MemoryKind::pinned); });
  with_rank_0_blocked(fixture, [] { const SlowKernel first_use; });
}

TEST_CASE("enqueued calls go on while another thread is blocked in cuMemFree", "[needs_2_ranks]") {
  const StreamFixture fixture;
  constexpr int count = 200'000;
  const Memory sent = holding(words_of(rank(), count));
  const Memory received = blank(count);
  MPI_Request pending = MPI_REQUEST_NULL;
  std::jthread freeing;
  with_rank_0_blocked(fixture, [&] {
    if (rank() == 0) {
      freeing = free_in_another_thread();
      std::this_thread::sleep_for(10ms);
      MPIX_Send_enqueue(sent.data(), count, MPI_UINT32_T, 1, 1, fixture.comm);
    } else if (rank() == 1) {
      MPIX_Irecv_enqueue(received.data(), count, MPI_UINT32_T, 0, 1, fixture.comm, &pending);
    }
  });
  if (rank() == 1) {
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
    CHECK(mismatch(received, words_of(0, count)) == "");
  }
}

// Rank 1 joins in late, so that rank 0's progress thread meets the work while `block` is under way.
// Rank 0's stream also has replies to send, which must not queue behind the non-enqueued messages:
// one from the GPU, and one from host memory that needs packing.
void transfer_while_blocked(const StreamFixture& fixture, int count,
                            const std::function<void()>& block) {
  constexpr int enough_to_use_up_staging = 11;
  constexpr int all_enqueued_tag = 1;
  const Memory sent = holding(words_of(rank(), count));
  const Memory largest = blank(count);
  const Memory reply = blank(count);
  const Words spread(2 * count, 7);
  Words packed(count);
  MPI_Datatype every_other = MPI_DATATYPE_NULL;
  MPI_Type_vector(count, 1, 2, MPI_UINT32_T, &every_other);
  MPI_Type_commit(&every_other);
  std::vector<Memory> received;
  while (received.size() < enough_to_use_up_staging) {
    received.push_back(blank(count));
  }
  std::vector<MPI_Request> requests;
  const auto transfer = [&] {
    std::this_thread::sleep_for(rank() * 10ms);
    const auto exchange = [&](const Memory& into) {
      MPI_Irecv(into.data(), count, MPI_UINT32_T, previous_rank(), 0, MPI_COMM_WORLD,
                &requests.emplace_back());
      MPI_Isend(sent.data(), count, MPI_UINT32_T, next_rank(), 0, MPI_COMM_WORLD,
                &requests.emplace_back());
    };
    std::for_each(received.begin(), received.end() - 1, exchange);
    MPI_Iallreduce(sent.data(), largest.data(), count, MPI_UINT32_T, MPI_MAX, MPI_COMM_WORLD,
                   &requests.emplace_back());
    if (rank() == 0) {
      MPIX_Send_enqueue(sent.data(), count, MPI_UINT32_T, 1, 1, fixture.comm);
      MPIX_Send_enqueue(spread.data(), 1, every_other, 1, 2, fixture.comm);
      MPI_Send(nullptr, 0, MPI_BYTE, 1, all_enqueued_tag, MPI_COMM_WORLD);
    } else if (rank() == 1) {
      MPI_Irecv(reply.data(), count, MPI_UINT32_T, 0, 1, fixture.comm, &requests.emplace_back());
      MPI_Irecv(packed.data(), count, MPI_UINT32_T, 0, 2, fixture.comm, &requests.emplace_back());
      MPI_Recv(nullptr, 0, MPI_BYTE, 0, all_enqueued_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    // This message is ahead of the replies in send order, and behind them in a queue of the GPU's.
    exchange(received.back());
    if (rank() == 0) {
      block();
    }
  };
  // No call may be enqueued while a UCX with CUDA has a transfer under way: docs/streams.md.
  with_rank_0_blocked(fixture, transfer, std::getenv("TEST_UCX_CUDA") == nullptr);
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  for (const Memory& each : received) {
    CHECK(mismatch(each, words_of(previous_rank(), count)) == "");
  }
  CHECK(mismatch(largest, words_of(size() - 1, count)) == "");
  if (rank() == 1) {
    CHECK(mismatch(reply, words_of(0, count)) == "");
    CHECK(std::ranges::count(packed, 7U) == count);
  }
  MPI_Type_free(&every_other);
}

TEST_CASE("non-enqueued transfers that CUDA blocks do not delay a waiting stream",
          "[ordinary][needs_2_ranks]") {
  const StreamFixture fixture;
  const int count = GENERATE(2, 1000, 30'000, 300'000);
  CAPTURE(count);
  transfer_while_blocked(fixture, count, [] { CUDA(cuCtxSynchronize)(); });
  transfer_while_blocked(fixture, count, [] { blank(1'000'000); });
  transfer_while_blocked(fixture, count, [] { const SlowKernel first_use; });
}

TEST_CASE("a thread waits in MPI while another is blocked in cuMemFree", "[.][threads]") {
  const StreamFixture fixture;
  const int count = GENERATE(2, 1000, 1'000'000);
  CAPTURE(count);
  const Memory data = holding(words_of(rank(), count));
  MPI_Request pending = MPI_REQUEST_NULL;
  with_rank_0_blocked(fixture, [&] {
    if (rank() == 0) {
      const std::jthread freeing = free_in_another_thread();
      std::this_thread::sleep_for(10ms);
      MPI_Recv(data.data(), count, MPI_UINT32_T, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      MPI_Isend(data.data(), count, MPI_UINT32_T, 0, 0, MPI_COMM_WORLD, &pending);
    }
  });
  MPI_Wait(&pending, MPI_STATUS_IGNORE);
  CHECK(mismatch(data, words_of(1, count)) == "");
}

TEST_CASE("a transfer that CUDA blocks says why", "[.][held-up]") {
  const StreamFixture fixture;
  const Memory sent = holding({42});
  const Memory received = blank(1);
  std::uint32_t release = 0;
  MPIX_Recv_enqueue(&release, 1, MPI_UINT32_T, 0, 0, fixture.comm, MPI_STATUS_IGNORE);
  const std::jthread freeing = free_in_another_thread();

  // A transfer may get through before the other thread has begun.
  MPI_Request pending = MPI_REQUEST_NULL;
  const std::string notice = printed_during([&] {
    for (int look = 0; look < 1000 && lseek(STDERR_FILENO, 0, SEEK_CUR) == 0; ++look) {
      int done = 0;
      MPI_Test(&pending, &done, MPI_STATUS_IGNORE);
      if (done != 0) {
        MPI_Isendrecv(sent.data(), 1, MPI_UINT32_T, 0, 0, received.data(), 1, MPI_UINT32_T, 0, 0,
                      MPI_COMM_SELF, &pending);
      }
      std::this_thread::sleep_for(30ms);
    }
  });
  MPI_Send(nullptr, 0, MPI_UINT32_T, 0, 0, fixture.comm);
  MPI_Wait(&pending, MPI_STATUS_IGNORE);
  CHECK(notice.find("CUDA blocks Weft's calls") != std::string::npos);
  CHECK(mismatch(received, {42}) == "");
}

TEST_CASE("Weft's own frees and unmappings wait until no stream is blocked", "[needs_2_ranks]") {
  const StreamFixture fixture{relayed_or_direct(GENERATE(false, true))};
  constexpr int count = 1'000'000;
  const Memory received = blank(count);
  const auto send_new_buffer = [&](std::uint32_t addend) {
    if (rank() == 1) {
      const Memory sent = holding(words_of(1, count, addend));
      MPI_Send(sent.data(), count, MPI_UINT32_T, 0, 0, MPI_COMM_WORLD);
    } else if (rank() == 0) {
      MPI_Recv(received.data(), count, MPI_UINT32_T, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  };
  send_new_buffer(1);
  with_rank_0_blocked(fixture, [&] {
    send_new_buffer(2);
    send_new_buffer(3);
  });
  if (rank() == 0) {
    CHECK(mismatch(received, words_of(1, count, 3)) == "");
  }
}

TEST_CASE("the host may run further ahead than a stream's queue is deep, in bounded memory") {
  const StreamFixture fixture;
  constexpr std::uint32_t steps = 600;
  const Memory field = holding(words_of(rank(), 4096));
  const Memory halo = blank(4096);
  const auto pinnings = [] {
    return fake_driver() != nullptr ? fake_driver()->calls("cuMemHostRegister_v2") : 0;
  };
  fixture.pass_on(field, halo);
  const std::size_t pinnings_at_first = pinnings();
  std::this_thread::sleep_for(rank() * 50ms);
  for (std::uint32_t step = 0; step < steps; ++step) {
    fixture.pass_on(field, halo);
    fixture.slowly_add(field, halo, 1);
  }
  fixture.synchronize();
  const int origin = static_cast<int>((rank() + size() - steps % size()) % size());
  CHECK(mismatch(field, words_of(origin, 4096, steps)) == "");
  CHECK(pinnings() == pinnings_at_first);
}

// For a job whose WEFT_HANG_DEADLOCK_TIME is a second.
TEST_CASE("ranks that all wait for a slow stream are not taken for deadlocked",
          "[.][slow_stream]") {
  const StreamFixture fixture;
  const Memory gate = holding({0}, MemoryKind::pinned);
  const Memory sent = holding(words_of(rank(), 1));
  std::uint32_t received = 0;
  const auto send = [&] {
    CUDA(cuStreamWaitValue32)
    (fixture.cuda, device_pointer(gate.data()), 1, CU_STREAM_WAIT_VALUE_EQ);
    MPIX_Send_enqueue(sent.data(), 1, MPI_UINT32_T, next_rank(), 0, fixture.comm);
  };
  std::optional<Graph> graph;
  GENERATE(false, true) ? graph.emplace(fixture, send).launch() : send();
  const std::jthread opener{[&] {
    std::this_thread::sleep_for(3500ms);
    std::atomic_ref{*reinterpret_cast<std::uint32_t*>(gate.data())}.store(1);
  }};
  MPI_Recv(&received, 1, MPI_UINT32_T, previous_rank(), 0, fixture.comm, MPI_STATUS_IGNORE);
  fixture.synchronize();
  CHECK(received == words_of(previous_rank(), 1).front());
}

// For a job of one rank whose WEFT_HANG_REPORT_TIME is a hundredth of a second.
TEST_CASE("a stream that waits very long for a message says so, and goes on waiting",
          "[.][stall]") {
  const StreamFixture fixture;
  const Memory received = blank(1);
  const std::uint32_t sent = 42;
  std::string report;
  MPI_Comm_set_name(fixture.comm, "halos");
  for (int look = 0; look < 100 && report.find("CUDA stream") == std::string::npos; ++look) {
    report = printed_during([&] {
      if (look == 0) {
        MPIX_Recv_enqueue(received.data(), 1, MPI_UINT32_T, 0, 5, fixture.comm, MPI_STATUS_IGNORE);
      }
      std::this_thread::sleep_for(300ms);
    });
  }
  CHECK(report.find(R"(for MPIX_Recv_enqueue: receive from rank 0, tag 5, on "halos")") !=
        std::string::npos);
  MPI_Send(&sent, 1, MPI_UINT32_T, 0, 5, fixture.comm);
  fixture.synchronize();
  CHECK(mismatch(received, {sent}) == "");
}

}  // namespace
}  // namespace weft::test
