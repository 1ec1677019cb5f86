// Buffered, replacing, persistent and partitioned messages, in every kind of memory.
#include <utility>
#include <vector>

#include "mpi/p2p/point_to_point_ring.hpp"

namespace weft::test {
namespace {

bool has_arrived(MPI_Request request, int partition) {
  int flag = 0;
  MPI_Parrived(request, partition, &flag);
  return flag != 0;
}

// A partitioned send to the next rank and a receive from the previous one.
class PartitionedRing : base::Immovable {
 public:
  PartitionedRing(const Memory& from, int sent_parts, const Memory& into, int received_parts) {
    MPI_Psend_init(from.data(), sent_parts, static_cast<MPI_Count>(from.size()) / sent_parts,
                   MPI_BYTE, next_rank(), 3, MPI_COMM_WORLD, MPI_INFO_NULL, &send);
    MPI_Precv_init(into.data(), received_parts,
                   static_cast<MPI_Count>(into.size()) / received_parts, MPI_BYTE, previous_rank(),
                   3, MPI_COMM_WORLD, MPI_INFO_NULL, &receive);
  }

  ~PartitionedRing() {
    MPI_Request_free(&send);
    MPI_Request_free(&receive);
  }

  void start() {
    MPI_Start(&receive);
    MPI_Start(&send);
  }

  int wait(MPI_Status* status = MPI_STATUS_IGNORE) {
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    return MPI_Wait(&receive, status);
  }

  MPI_Request send = MPI_REQUEST_NULL;
  MPI_Request receive = MPI_REQUEST_NULL;
};

TEST_CASE("a buffered send has copied its data on return, wherever it and the buffer are") {
  for (const MemoryKind attached_kind : host_and_device()) {
    const Memory attached{attached_kind, message_sizes.back() + MPI_BSEND_OVERHEAD};
    MPI_Buffer_attach(attached.data(), static_cast<int>(attached.size()));
    for (const MemoryKind kind : memory_kinds()) {
      for (const int bytes : {8, message_sizes.back()}) {
        CAPTURE(attached_kind, kind, bytes);
        Memory data{kind, static_cast<std::size_t>(bytes), {.offset = 1}};
        data.fill(rank());
        MPI_Bsend(data.data(), bytes, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD);
        data.clear();
        MPI_Recv(data.data(), bytes, MPI_BYTE, previous_rank(), 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
        CHECK(data.mismatch(previous_rank()) == "");
        MPI_Buffer_flush();
      }
    }
    void* address = nullptr;
    int bytes = 0;
    MPI_Buffer_detach(&address, &bytes);
    CHECK(attached.guards_intact());
  }
}

TEST_CASE("sendrecv_replace sends what the buffer held before") {
  for (const MemoryKind kind : memory_kinds()) {
    for (const int bytes : message_sizes) {
      CAPTURE(kind, bytes);
      Memory data{kind, static_cast<std::size_t>(bytes)};
      data.fill(rank());
      MPI_Status status;
      MPI_Sendrecv_replace(data.data(), bytes, MPI_BYTE, next_rank(), 0, previous_rank(), 0,
                           MPI_COMM_WORLD, &status);
      CHECK(data.mismatch(previous_rank()) == "");
      CHECK(count_in(status) == bytes);

      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Isendrecv_replace(data.data(), bytes, MPI_BYTE, previous_rank(), 1, next_rank(), 1,
                            MPI_COMM_WORLD, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      CHECK(data.mismatch(rank()) == "");
    }
  }
}

TEST_CASE("sendrecv_replace leaves the gaps of a strided type alone") {
  constexpr int count = 20'000;
  MPI_Datatype every_other = MPI_DATATYPE_NULL;
  MPI_Type_vector(count, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  for (const MemoryKind kind : host_and_device()) {
    std::vector<int> values(std::size_t{2} * count, rank());
    const Memory data = Memory::holding(kind, values);
    MPI_Sendrecv_replace(data.data(), 1, every_other, next_rank(), 0, previous_rank(), 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (std::size_t index = 0; index < values.size(); index += 2) {
      values[index] = previous_rank();
    }
    CHECK(data.mismatch(std::as_bytes(std::span{values})) == "");
  }
  MPI_Type_free(&every_other);
}

TEST_CASE("a persistent send of any mode carries what its buffer holds at each start") {
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  for (const MemoryKind kind : memory_kinds()) {
    for (const auto send_init : {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init}) {
      for (const int bytes : {8, message_sizes.back()}) {
        CAPTURE(kind, bytes);
        Memory from{kind, static_cast<std::size_t>(bytes)};
        const Memory into{kind, from.size()};
        std::array<MPI_Request, 2> requests{};
        MPI_Recv_init(into.data(), bytes, MPI_BYTE, previous_rank(), 0, MPI_COMM_WORLD,
                      requests.data());
        send_init(from.data(), bytes, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD, &requests[1]);
        for (int round = 0; round < 2; ++round) {
          from.fill(10 * round + rank());
          MPI_Startall(2, requests.data());
          MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
          CHECK(into.mismatch(10 * round + previous_rank()) == "");
        }
        MPI_Request_free(requests.data());
        MPI_Request_free(&requests[1]);
      }
    }
  }
  void* address = nullptr;
  int bytes = 0;
  MPI_Buffer_detach(&address, &bytes);
}

TEST_CASE("the two sides may cut a partitioned message differently") {
  for (const MemoryKind kind : memory_kinds()) {
    for (const auto& [sent_parts, received_parts] : {std::pair{1, 6}, {6, 4}, {4, 1}}) {
      CAPTURE(kind, sent_parts, received_parts);
      Memory from{kind, 120'000};
      const Memory into{kind, from.size()};
      PartitionedRing ring{from, sent_parts, into, received_parts};
      for (int round = 0; round < 2; ++round) {
        ring.start();
        from.fill(10 * round + rank());
        for (int partition = sent_parts - 1; partition >= 0; --partition) {
          MPI_Pready(partition, ring.send);
        }
        MPI_Status status;
        ring.wait(&status);
        CHECK(into.mismatch(10 * round + previous_rank()) == "");
        CHECK(count_in(status) == 120'000);
        CHECK(status.MPI_TAG == 3);
      }
    }
  }
}

TEST_CASE("a partition has arrived once all of the sender's that overlap it have") {
  for (const MemoryKind kind : host_and_device()) {
    Memory from{kind, 600};
    const Memory into{kind, 600};
    from.fill(1);
    PartitionedRing ring{from, 3, into, 2};
    CHECK(has_arrived(ring.receive, 0));
    ring.start();
    MPI_Pready_range(0, 1, ring.send);
    while (!has_arrived(ring.receive, 0)) {
    }
    CHECK(mismatch(std::span<const std::byte>{into.read()}.first(300), pattern(1, 300)) == "");
    CHECK_FALSE(has_arrived(ring.receive, 1));
    MPI_Barrier(MPI_COMM_WORLD);
    const int last = 2;
    MPI_Pready_list(1, &last, ring.send);
    ring.wait();
    CHECK(into.mismatch(1) == "");
  }
}

TEST_CASE("partitioned requests pair up in the order made, and match no ordinary receive") {
  std::array from{Memory{MemoryKind::host, 8}, Memory{MemoryKind::host, 8}};
  std::array into{Memory{MemoryKind::host, 8}, Memory{MemoryKind::host, 8}};
  { const PartitionedRing never_started{from[0], 4, into[0], 4}; }
  PartitionedRing first{from[0], 1, into[0], 1};
  PartitionedRing second{from[1], 1, into[1], 1};
  from[0].fill(0);
  from[1].fill(1);
  for (PartitionedRing* ring : {&second, &first}) {
    ring->start();
    MPI_Pready(0, ring->send);
    int found = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(found == 0);
    ring->wait();
  }
  CHECK(into[0].mismatch(0) == "");
  CHECK(into[1].mismatch(1) == "");
}

TEST_CASE("misuse of partitions is refused") {
  const ErrorsReturn returning;
  Memory from{MemoryKind::host, 16};
  const Memory into{MemoryKind::host, 6};
  from.fill(4);
  PartitionedRing ring{from, 4, into, 1};
  CHECK(MPI_Pready(0, ring.send) == MPI_ERR_REQUEST);
  ring.start();
  CHECK(MPI_Pready(0, ring.receive) == MPI_ERR_REQUEST);
  CHECK(MPI_Cancel(&ring.send) == MPI_ERR_REQUEST);
  CHECK(MPI_Cancel(&ring.receive) == MPI_ERR_REQUEST);
  CHECK(MPI_Pready(4, ring.send) == MPI_ERR_ARG);
  CHECK(MPI_Pready_range(0, 3, ring.send) == MPI_SUCCESS);
  CHECK(MPI_Pready(3, ring.send) == MPI_ERR_ARG);
  CHECK(ring.wait() == MPI_ERR_TRUNCATE);
  CHECK(into.mismatch(4) == "");

  MPI_Request request = MPI_REQUEST_NULL;
  CHECK(MPI_Precv_init(into.data(), 1, 1, MPI_BYTE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD,
                       MPI_INFO_NULL, &request) == MPI_ERR_RANK);
  CHECK(MPI_Psend_init(from.data(), 4, INT64_MAX / 2, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &request) == MPI_ERR_COUNT);
}

}  // namespace
}  // namespace weft::test
