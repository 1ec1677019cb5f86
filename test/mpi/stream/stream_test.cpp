// Enqueued messages and collectives: their data, and their order with kernels and other calls.
#include <array>
#include <cstdlib>
#include <string>

#include "mpi/stream/fixture.hpp"

namespace weft::test {
namespace {

void hide_other_gpus_if_asked() {
  if (std::getenv("TEST_HIDE_GPUS") != nullptr) {
    const char* own_rank = std::getenv("OMPI_COMM_WORLD_RANK");
    setenv("CUDA_VISIBLE_DEVICES", own_rank == nullptr ? "0" : own_rank, 1);
  }
}

const bool hides_gpus = configure({.before_init = hide_other_gpus_if_asked});

int count_in(const MPI_Status& status) {
  int count = 0;
  MPI_Get_count(&status, MPI_UINT32_T, &count);
  return count;
}

TEST_CASE("an enqueued message carries what the kernel before it wrote to the kernel after it") {
  const StreamOptions options =
      GENERATE(StreamOptions{}, StreamOptions{.on_default_stream = true}, StreamOptions{direct});
  const StreamFixture fixture{options};
  for (const MemoryKind kind : {MemoryKind::device, MemoryKind::pool, MemoryKind::vmm,
                                MemoryKind::managed, MemoryKind::pinned}) {
    if (kind == MemoryKind::pinned && options.direct_limit != nullptr) {
      continue;
    }
    for (const std::size_t count : {1, 4096, kind == MemoryKind::device ? 600'001 : 9001}) {
      CAPTURE(kind, count);
      const Memory sent = holding(words_of(rank(), count), kind);
      const Memory received = blank(count, kind);
      const Memory result = blank(count);
      fixture.slowly_add(sent, sent, 1);
      fixture.pass_on(sent, received);
      fixture.slowly_add(sent, sent, 100);
      fixture.slowly_add(result, received, 10);
      fixture.synchronize();
      CHECK(mismatch(result, words_of(previous_rank(), count, 11)) == "");
      CHECK(received.guards_intact());
    }
  }
}

TEST_CASE("enqueued messages may have any length and alignment, and be in pageable memory") {
  const StreamFixture fixture;
  const MemoryKind kind = GENERATE(MemoryKind::device, MemoryKind::host);
  for (const std::size_t bytes : {0, 1, 15, 20, 33, 40'003}) {
    for (const std::size_t offset : {0, 1, 4}) {
      CAPTURE(kind, bytes, offset);
      Memory sent{kind, bytes, {own_device(), offset}};
      const Memory received{MemoryKind::device, bytes, {own_device(), 3 * offset}};
      sent.fill(rank());
      fixture.pass_on(sent, received);
      fixture.synchronize();
      CHECK(received.mismatch(previous_rank()) == "");
    }
  }
}

TEST_CASE("one wait serves many requests, among them null ones and those with MPI_PROC_NULL") {
  const StreamFixture fixture;
  constexpr int messages = 11;
  std::vector<Memory> sent;
  std::vector<Memory> received;
  for (int tag = 0; tag < messages; ++tag) {
    sent.push_back(holding(words_of(rank(), 3 + tag, tag)));
    received.push_back(blank(100));
  }
  std::vector<MPI_Request> requests(2 * messages + 2, MPI_REQUEST_NULL);
  for (int tag = 0; tag < messages; ++tag) {
    MPIX_Isend_enqueue(sent[tag].data(), 3 + tag, MPI_UINT32_T, next_rank(), tag, fixture.comm,
                       &requests[messages + tag]);
    MPIX_Irecv_enqueue(received[tag].data(), 100, MPI_UINT32_T, MPI_ANY_SOURCE, MPI_ANY_TAG,
                       fixture.comm, &requests[tag]);
  }
  MPIX_Irecv_enqueue(nullptr, 0, MPI_BYTE, MPI_PROC_NULL, 0, fixture.comm, &requests.back());
  std::vector<MPI_Status> statuses(requests.size());
  MPIX_Waitall_enqueue(static_cast<int>(requests.size()), requests.data(), statuses.data());
  CHECK(requests == std::vector<MPI_Request>(requests.size(), MPI_REQUEST_NULL));
  fixture.synchronize();
  for (int tag = 0; tag < messages; ++tag) {
    CHECK(mismatch(received[tag], words_of(previous_rank(), 3 + tag, tag)) == "");
    CHECK(statuses[tag].MPI_SOURCE == previous_rank());
    CHECK(statuses[tag].MPI_TAG == tag);
    CHECK(count_in(statuses[tag]) == 3 + tag);
  }
  CHECK(statuses.back().MPI_SOURCE == MPI_PROC_NULL);
}

TEST_CASE("enqueued and non-enqueued calls match each other") {
  const StreamFixture fixture;
  const MemoryKind ordinary_kind = GENERATE(MemoryKind::host, MemoryKind::device);
  const int count = GENERATE(5, 100'000);
  const Memory enqueued = holding(words_of(rank(), count));
  const Memory ordinary = blank(count, ordinary_kind);
  MPI_Request request = MPI_REQUEST_NULL;

  MPI_Irecv(ordinary.data(), count, MPI_UINT32_T, previous_rank(), 1, fixture.comm, &request);
  fixture.slowly_add(enqueued, enqueued, 1);
  MPIX_Send_enqueue(enqueued.data(), count, MPI_UINT32_T, next_rank(), 1, fixture.comm);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(mismatch(ordinary, words_of(previous_rank(), count, 1)) == "");

  fixture.slowly_add(enqueued, enqueued, 1);
  MPIX_Irecv_enqueue(enqueued.data(), count, MPI_UINT32_T, next_rank(), 2, fixture.comm, &request);
  MPI_Ssend(ordinary.data(), count, MPI_UINT32_T, previous_rank(), 2, fixture.comm);
  MPIX_Wait_enqueue(&request, MPI_STATUS_IGNORE);
  fixture.synchronize();
  CHECK(mismatch(enqueued, words_of(rank(), count, 1)) == "");
}

TEST_CASE("a non-enqueued wait completes enqueued requests too") {
  const StreamFixture fixture;
  const Memory sent = holding(words_of(rank(), 7));
  const Memory received = blank(9);
  std::array<MPI_Request, 2> requests{};
  std::array<MPI_Status, 2> statuses{};
  fixture.slowly_add(sent, sent, 1);
  MPIX_Irecv_enqueue(received.data(), 9, MPI_UINT32_T, previous_rank(), 0, fixture.comm,
                     requests.data());
  MPIX_Isend_enqueue(sent.data(), 7, MPI_UINT32_T, next_rank(), 0, fixture.comm, &requests[1]);
  MPI_Waitall(2, requests.data(), statuses.data());
  CHECK(mismatch(received, words_of(previous_rank(), 7, 1)) == "");
  CHECK(count_in(statuses[0]) == 7);
}

TEST_CASE("derived types are packed and unpacked on the stream, and a short message fills less") {
  const StreamFixture fixture;
  const int blocks = GENERATE(3, 200, 20'000);
  const bool is_regular = GENERATE(false, true);
  CAPTURE(blocks, is_regular);
  std::vector<int> places(blocks);
  for (int block = 0; block < blocks; ++block) {
    places[block] = 4 * block + (is_regular ? 0 : block * block % 7 % 3);
  }
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_indexed_block(blocks, 1, places.data(), MPI_UINT32_T, &type);
  MPI_Type_commit(&type);
  const std::size_t extent = 4 * places.size();
  const Memory spread = holding(words_of(rank(), extent));
  const Memory packed = blank(blocks);
  const Memory result = holding(Words(extent));

  std::array<MPI_Request, 2> requests{};
  fixture.slowly_add(spread, spread, 1);
  MPIX_Isend_enqueue(spread.data(), 1, type, next_rank(), 0, fixture.comm, requests.data());
  MPIX_Recv_enqueue(packed.data(), blocks, MPI_UINT32_T, previous_rank(), 0, fixture.comm,
                    MPI_STATUS_IGNORE);
  MPIX_Irecv_enqueue(result.data(), 1, type, next_rank(), 1, fixture.comm, &requests[1]);
  MPI_Type_free(&type);
  MPIX_Send_enqueue(packed.data(), blocks - 1, MPI_UINT32_T, previous_rank(), 1, fixture.comm);
  MPIX_Waitall_enqueue(2, requests.data(), MPI_STATUSES_IGNORE);
  fixture.synchronize();

  const Words own = words_of(rank(), extent, 1);
  Words expected(extent);
  for (int block = 0; block < blocks - 1; ++block) {
    expected[places[block]] = own[places[block]];
  }
  CHECK(mismatch(result, expected) == "");
}

Words sum_of_all(std::size_t first, std::size_t count) {
  Words sum(count);
  for (int owner = 0; owner < size(); ++owner) {
    std::ranges::transform(sum, words_of(owner, count, first), sum.begin(), std::plus{});
  }
  return sum;
}

Words block_from_all(std::size_t first, std::size_t count) {
  Words blocks;
  for (int owner = 0; owner < size(); ++owner) {
    const Words block = words_of(owner, count, first);
    blocks.insert(blocks.end(), block.begin(), block.end());
  }
  return blocks;
}

TEST_CASE("enqueued collectives give the right results, in place or not, on any mix of memories") {
  const StreamFixture fixture;
  const bool in_place = GENERATE(false, true);
  const bool in_graph = GENERATE(false, true);
  for (const int count : {1, 1000, 70'000}) {
    const MemoryKind kind = count == 1000 && rank() == 1 ? MemoryKind::pinned : MemoryKind::device;
    const int total = count * size();
    const Memory original = holding(words_of(rank(), total));
    const Memory input = blank(total, kind);
    const Memory output = blank(total, kind);
    const void* const send = in_place ? MPI_IN_PLACE : input.data();
    const auto result_of = [&](std::size_t words, const std::function<void()>& enqueue) {
      const auto with_input = [&] {
        fixture.slowly_add(in_place ? output : input, original, 1);
        enqueue();
      };
      in_graph ? Graph{fixture, with_input}.launch() : with_input();
      fixture.synchronize();
      Words result = output.read<std::uint32_t>();
      result.resize(words);
      return result;
    };
    const std::size_t own_block = 1 + rank() * count;
    CAPTURE(in_place, in_graph, count);

    CHECK((sum_of_all(1, total) == result_of(total, [&] {
             MPIX_Allreduce_enqueue(send, output.data(), total, MPI_UINT32_T, MPI_SUM,
                                    fixture.comm);
           })));
    CHECK((sum_of_all(own_block, count) == result_of(count, [&] {
             MPIX_Reduce_scatter_block_enqueue(send, output.data(), count, MPI_UINT32_T, MPI_SUM,
                                               fixture.comm);
           })));
    CHECK((block_from_all(own_block, count) == result_of(total, [&] {
             MPIX_Alltoall_enqueue(send, count, MPI_UINT32_T, output.data(), count, MPI_UINT32_T,
                                   fixture.comm);
           })));

    Words diagonal;
    for (int owner = 0; owner < size(); ++owner) {
      const Words block = words_of(owner, count, 1 + (in_place ? owner * count : 0));
      diagonal.insert(diagonal.end(), block.begin(), block.end());
    }
    CHECK((diagonal == result_of(total, [&] {
             MPIX_Allgather_enqueue(send, count, MPI_UINT32_T, output.data(), count, MPI_UINT32_T,
                                    fixture.comm);
           })));
    CHECK((words_of(size() - 1, total, 2) == result_of(total, [&] {
             fixture.slowly_add(output, original, 2);
             MPIX_Bcast_enqueue(output.data(), total, MPI_UINT32_T, size() - 1, fixture.comm);
           })));
    CHECK(output.guards_intact());
  }
}

// Each step's data depends on all the steps before, so one stale transfer changes the end.
TEST_CASE("a graph is replayed a thousand times on changing data") {
  const StreamFixture fixture{relayed_or_direct(GENERATE(false, true))};
  constexpr std::size_t count = 300;
  constexpr int batches = 10;
  constexpr int replays_per_batch = 100;
  const Memory field = holding(words_of(rank(), count));
  const Memory halo = blank(count);
  const Memory sum = holding({1});
  const auto step = [&] {
    fixture.pass_on(field, halo);
    fixture.slowly_add(field, halo, 1);
    fixture.slowly_add(sum, sum, 1);
    MPIX_Allreduce_enqueue(MPI_IN_PLACE, sum.data(), 1, MPI_UINT32_T, MPI_SUM, fixture.comm);
  };
  const Graph graph{fixture, step};

  int steps = 0;
  std::uint32_t expected_sum = 1;
  for (int batch = 0; batch < batches; ++batch) {
    // One step of each batch is enqueued anew, and the ranks differ on which.
    for (int index = 0; index <= replays_per_batch; ++index, ++steps) {
      index == rank() ? step() : graph.launch();
      expected_sum = (expected_sum + 1) * size();
    }
    fixture.synchronize();
    const int origin = (rank() + size() - steps % size()) % size();
    REQUIRE(mismatch(field, words_of(origin, count, steps)) == "");
    REQUIRE(mismatch(sum, {expected_sum}) == "");
  }
}

TEST_CASE("messages before, in and after a graph match in the order of the stream") {
  const StreamFixture fixture;
  const Memory counter = holding({0});
  const Memory early = blank(1);
  const std::array received{blank(1), blank(1), blank(1)};
  const Graph graph{fixture, [&] {
                      fixture.slowly_add(counter, counter, 1);
                      fixture.pass_on(counter, received[1]);
                    }};
  for (std::uint32_t round = 0; round < 20; ++round) {
    std::array<MPI_Request, 2> requests{};
    fixture.slowly_add(early, counter, 1000);
    MPIX_Irecv_enqueue(received[0].data(), 4, MPI_BYTE, previous_rank(), 0, fixture.comm,
                       requests.data());
    MPIX_Isend_enqueue(early.data(), 4, MPI_BYTE, next_rank(), 0, fixture.comm, &requests[1]);
    graph.launch();
    fixture.slowly_add(counter, counter, 1);
    fixture.pass_on(counter, received[2]);
    MPIX_Waitall_enqueue(2, requests.data(), MPI_STATUSES_IGNORE);
    fixture.synchronize();
    CHECK(mismatch(received[0], {2 * round + 1000}) == "");
    CHECK(mismatch(received[1], {2 * round + 1}) == "");
    CHECK(mismatch(received[2], {2 * round + 2}) == "");
  }
}

TEST_CASE("a graph outlives its communicator and its MPI stream") {
  const OnDevice device{own_device()};
  StreamWorld world{relayed_or_direct(GENERATE(false, true))};
  const Memory sum = holding({1});
  const Graph graph{world, [&] {
                      MPIX_Allreduce_enqueue(MPI_IN_PLACE, sum.data(), 1, MPI_UINT32_T, MPI_SUM,
                                             world.comm);
                    }};
  MPI_Comm_free(&world.comm);
  MPIX_Stream_free(&world.stream);
  MPI_Comm_dup(MPI_COMM_WORLD, &world.comm);
  graph.launch();
  graph.launch();
  world.synchronize();
  CHECK(mismatch(sum, {static_cast<std::uint32_t>(size() * size())}) == "");
}

}  // namespace
}  // namespace weft::test
