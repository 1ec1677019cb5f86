// Streams with weft_direct_limit, whose GPUs hand each other messages with no host in between.
#include <array>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <thread>

#include "mpi/stream/fixture.hpp"

namespace weft::test {
namespace {

// Elsewhere such a stream falls back to the host, and then does not hold a program to its promises.
bool ranks_share_gpu_memory() {
  return std::getenv("WEFT_BTL") == nullptr && (size() == 1 || device_count() == 1) &&
         std::getenv("TEST_HIDE_GPUS") == nullptr;
}

const bool ipc_tag_is_declared = select_only_if("[ipc]", ranks_share_gpu_memory);

TEST_CASE("direct messages keep their order, and a sender that runs ahead overwrites none") {
  const StreamFixture fixture{direct};
  constexpr int messages = 9;
  const int count = GENERATE(0, 1, 4097, 65'536, 65'537);
  CAPTURE(count);
  const Memory sent = holding(words_of(rank(), count));
  std::vector<Memory> received;
  received.reserve(messages);
  for (int index = 0; index < messages; ++index) {
    received.push_back(blank(count));
  }
  for (int index = 0; index < messages && size() > 1; ++index) {
    if (rank() == 0) {
      fixture.slowly_add(sent, sent, index / 5);
      MPIX_Send_enqueue(sent.data(), count, MPI_UINT32_T, 1, 7, fixture.comm);
    } else if (rank() == 1) {
      std::this_thread::sleep_for(std::chrono::milliseconds{index == 0 ? 20 : 0});
      MPIX_Recv_enqueue(received[index].data(), count, MPI_UINT32_T, 0, 7, fixture.comm,
                        MPI_STATUS_IGNORE);
    }
  }
  fixture.synchronize();
  for (int index = 0; index < messages && rank() == 1; ++index) {
    CHECK(mismatch(received[index], words_of(0, count, std::max(index - 4, 0))) == "");
  }
}

TEST_CASE("one wait serves direct and host-proxied requests, which tags tell apart") {
  const StreamFixture fixture{StreamOptions{.direct_limit = "1000", .direct_tags = "18"}};
  constexpr int tags = 20;
  std::vector<Memory> sent;
  std::vector<Memory> received;
  for (int tag = 0; tag < tags; ++tag) {
    sent.emplace_back(MemoryKind::device, 1 + 60 * tag, Placement{own_device(), tag % 5U});
    received.emplace_back(MemoryKind::pool, 1 + 60 * tag, Placement{own_device(), tag % 3U});
    sent.back().fill(rank() * tags + tag);
  }
  std::vector<MPI_Request> requests(2 * tags);
  std::vector<MPI_Status> statuses(2 * tags);
  for (int tag = 0, other = tags - 1; tag < tags; ++tag, --other) {
    MPIX_Isend_enqueue(sent[tag].data(), 1 + 60 * tag, MPI_BYTE, next_rank(), tag, fixture.comm,
                       &requests[tags + tag]);
    MPIX_Irecv_enqueue(received[other].data(), 1 + 60 * other, MPI_BYTE, previous_rank(), other,
                       fixture.comm, &requests[other]);
  }
  MPIX_Waitall_enqueue(2 * tags, requests.data(), statuses.data());
  fixture.synchronize();
  for (int tag = 0; tag < tags; ++tag) {
    CHECK(received[tag].mismatch(previous_rank() * tags + tag) == "");
    CHECK(statuses[tag].MPI_TAG == tag);
    CHECK(statuses[tag].MPI_SOURCE == previous_rank());
  }
}

template <class Element>
void check_allreduce(const StreamFixture& fixture, MPI_Datatype type, int count) {
  std::vector<Element> own(count);
  std::iota(own.begin(), own.end(), static_cast<Element>(rank() - 2));
  std::vector<Element> sum(count);
  std::vector<Element> least(count);
  for (int index = 0; index < count; ++index) {
    const int total = (index - 2) * size() + size() * (size() - 1) / 2;
    sum[index] = static_cast<Element>(total);
    least[index] = static_cast<Element>(index - 2);
  }
  const Memory input = Memory::holding(MemoryKind::device, own, {own_device()});
  const Memory output{MemoryKind::device, input.size(), {own_device()}};
  MPIX_Allreduce_enqueue(input.data(), output.data(), count, type, MPI_SUM, fixture.comm);
  MPIX_Allreduce_enqueue(MPI_IN_PLACE, input.data(), count, type, MPI_MIN, fixture.comm);
  fixture.synchronize();
  CHECK(output.mismatch(std::as_bytes(std::span{sum})) == "");
  CHECK(input.mismatch(std::as_bytes(std::span{least})) == "");
}

TEST_CASE("an allreduce on a direct stream is right for every type and size") {
  const StreamFixture fixture{direct};
  for (const int count : {0, 1, 5000, 40'000}) {
    CAPTURE(count);
    check_allreduce<int>(fixture, MPI_INT, count);
    check_allreduce<long>(fixture, MPI_LONG, count);
    check_allreduce<float>(fixture, MPI_FLOAT, count);
    check_allreduce<double>(fixture, MPI_DOUBLE, count);
  }
  check_allreduce<short>(fixture, MPI_SHORT, 100);
}

TEST_CASE("a peer's new links are not mistaken for those that a graph still keeps mapped") {
  const OnDevice device{own_device()};
  const Memory sum = holding({1});
  const auto add_up = [&](const StreamWorld& world) {
    MPIX_Allreduce_enqueue(MPI_IN_PLACE, sum.data(), 1, MPI_UINT32_T, MPI_SUM, world.comm);
  };
  std::optional<Graph> never_launched;
  if (const StreamWorld first{direct}; rank() == 0) {
    never_launched.emplace(first, [&] { add_up(first); });
  }
  const StreamWorld second{direct};
  add_up(second);
  second.synchronize();
  CHECK(mismatch(sum, {static_cast<std::uint32_t>(size())}) == "");
}

TEST_CASE("a program that breaks the promises of direct calls is told which", "[ipc]") {
  const StreamFixture fixture{direct};
  const ErrorsReturn errors{fixture.comm};
  const ErrorsReturn on_self{MPI_COMM_SELF};
  const Memory sent = holding(words_of(rank(), 8));
  const Memory received = blank(8);
  int on_host = 0;
  expect_error(MPIX_Recv_enqueue(received.data(), 1, MPI_INT, MPI_ANY_SOURCE, 0, fixture.comm,
                                 MPI_STATUS_IGNORE),
               MPI_ERR_RANK, "wildcards");
  expect_error(MPIX_Send_enqueue(&on_host, 1, MPI_INT, 0, 0, fixture.comm), MPI_ERR_BUFFER,
               "contiguous memory on its stream's GPU");

  MPI_Request request = MPI_REQUEST_NULL;
  MPIX_Isend_enqueue(sent.data(), 8, MPI_INT, next_rank(), 0, fixture.comm, &request);
  expect_error(MPIX_Send_enqueue(sent.data(), 8, MPI_INT, next_rank(), 0, fixture.comm),
               MPI_ERR_TAG, "has yet to be awaited");
  expect_error(MPI_Request_free(&request), MPI_ERR_REQUEST, "cannot be freed");
  MPIX_Wait_enqueue(&request, MPI_STATUS_IGNORE);
  MPIX_Recv_enqueue(received.data(), 3, MPI_INT, previous_rank(), 0, fixture.comm,
                    MPI_STATUS_IGNORE);
  fixture.synchronize();
  CHECK(mismatch(received, words_of(previous_rank(), 3)) == "");
  expect_error(MPIX_Stream_progress(fixture.stream), MPI_ERR_TRUNCATE, "another size");
}

TEST_CASE("the terms of direct calls must be numbers, and the same on every rank") {
  const OnDevice device{own_device()};
  const ErrorsReturn on_world;
  const ErrorsReturn on_self{MPI_COMM_SELF};
  MPIX_Stream stream = MPIX_STREAM_NULL;
  for (const char* limit : {"much", "-1", "1G"}) {
    expect_error(make_stream(nullptr, {.direct_limit = limit}, stream), MPI_ERR_INFO_VALUE,
                 "weft_direct_limit");
  }
  if (size() > 1) {
    make_stream(nullptr, {.direct_limit = rank() == 0 ? "8" : nullptr}, stream);
    MPI_Comm comm = MPI_COMM_NULL;
    expect_error(MPIX_Stream_comm_create(MPI_COMM_WORLD, stream, &comm), MPI_ERR_INFO_VALUE,
                 "differ");
    MPIX_Stream_free(&stream);
  }
}

}  // namespace
}  // namespace weft::test
