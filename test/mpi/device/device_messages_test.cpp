// Messages between every kind of memory. Each rank sends to the next, which for one rank is itself.
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <random>
#include <vector>

#include "mpi/device/device_traffic.hpp"

namespace weft::test {
namespace {

using base::kibibyte;
using base::mebibyte;

enum class SendMethod { sendrecv, send_to_posted, ssend_to_posted, isend_before_receive };
constexpr std::array send_methods{SendMethod::sendrecv, SendMethod::send_to_posted,
                                  SendMethod::ssend_to_posted, SendMethod::isend_before_receive};

// Around the sizes at which a message changes its path.
std::vector<std::size_t> threshold_sizes() {
  std::vector<std::size_t> sizes{0, 1, 2, 3, 4, 7, 8, 9};
  for (const std::size_t threshold : {4 * kibibyte, 8 * kibibyte, 16 * kibibyte, 256 * kibibyte}) {
    sizes.insert(sizes.end(), {threshold - 1, threshold, threshold + 1});
  }
  sizes.push_back(3 * mebibyte + 5);
  return sizes;
}

// One size for each path.
std::vector<std::size_t> path_sizes() {
  return {8, 1001, 10 * kibibyte, 100 * kibibyte + 1, large_bytes};
}

void transfer(SendMethod method, const Memory& from, const Memory& to) {
  const int count = count_of(from.size());
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status;
  if (method == SendMethod::sendrecv) {
    MPI_Sendrecv(from.data(), count, MPI_BYTE, next_rank(), 0, to.data(), count, MPI_BYTE,
                 previous_rank(), 0, MPI_COMM_WORLD, &status);
  } else if (method == SendMethod::isend_before_receive) {
    MPI_Isend(from.data(), count, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD, &request);
    MPI_Probe(previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(to.data(), count, MPI_BYTE, previous_rank(), 0, MPI_COMM_WORLD, &status);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    MPI_Irecv(to.data(), count, MPI_BYTE, previous_rank(), 0, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    const auto send = method == SendMethod::send_to_posted ? MPI_Send : MPI_Ssend;
    send(from.data(), count, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD);
    MPI_Wait(&request, &status);
  }
  int received = -1;
  MPI_Get_count(&status, MPI_BYTE, &received);
  CHECK(received == count);
}

// Unless `every_method`, the pairs of kinds cycle through the send methods, starting from `turn`.
void check_pairs(const std::vector<MemoryKind>& kinds, std::size_t bytes, bool every_method,
                 std::size_t turn) {
  constexpr std::array<std::size_t, 5> offsets{0, 1, 0, 4, 7};
  std::vector<Memory> destinations;
  destinations.reserve(kinds.size());
  for (const MemoryKind kind : kinds) {
    destinations.push_back(own_memory(kind, bytes, offsets[turn++ % offsets.size()]));
  }
  for (const MemoryKind kind : kinds) {
    Memory from = own_memory(kind, bytes, offsets[turn % offsets.size()]);
    from.fill(seed_of(turn, rank()));
    const auto expected = pattern(seed_of(turn, previous_rank()), bytes);
    for (Memory& to : destinations) {
      for (std::size_t done = 0; done < (every_method ? send_methods.size() : 1); ++done) {
        const SendMethod method = send_methods[turn++ % send_methods.size()];
        CAPTURE(bytes, from.kind(), to.kind(), method, turn);
        transfer(method, from, to);
        CHECK(to.mismatch(expected) == "");
        to.clear();
      }
    }
  }
}

TEST_CASE("host and device messages arrive whole, however they are sent and received") {
  std::size_t turn = 0;
  for (const std::size_t bytes : threshold_sizes()) {
    check_pairs(host_and_device(), bytes, true, turn++);
  }
}

TEST_CASE("messages arrive whole between every pair of memory kinds") {
  std::size_t turn = 0;
  for (const std::size_t bytes : threshold_sizes()) {
    check_pairs(memory_kinds(), bytes, false, turn++);
  }
}

TEST_CASE("host and device messages keep their order under wildcards") {
  constexpr int messages = 30;
  const std::vector<MemoryKind> kinds = host_and_device();
  const std::vector<std::size_t> sizes = path_sizes();
  const auto bytes_of = [&](int message) { return sizes[message % sizes.size()]; };
  std::vector<Memory> sources;
  std::vector<Memory> destinations;
  for (int message = 0; message < messages; ++message) {
    sources.push_back(own_memory(kinds[message % kinds.size()], bytes_of(message)));
    sources.back().fill(seed_of(message, rank()));
    destinations.push_back(own_memory(kinds[message / 3 % kinds.size()], bytes_of(message)));
  }

  std::array<MPI_Request, messages> sends{};
  std::array<MPI_Request, messages> receives{};
  const bool posted_first = GENERATE(true, false);
  for (const bool receiving : {posted_first, !posted_first}) {
    for (int message = 0; message < messages; ++message) {
      const int count = count_of(bytes_of(message));
      if (receiving) {
        MPI_Irecv(destinations[message].data(), count, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG,
                  MPI_COMM_WORLD, &receives[message]);
      } else {
        MPI_Isend(sources[message].data(), count, MPI_BYTE, next_rank(), message, MPI_COMM_WORLD,
                  &sends[message]);
      }
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  for (int message = 0; message < messages; ++message) {
    MPI_Status status;
    MPI_Wait(&receives[message], &status);
    CHECK(status.MPI_TAG == message);
    CHECK(destinations[message].mismatch(seed_of(message, previous_rank())) == "");
  }
  MPI_Waitall(messages, sends.data(), MPI_STATUSES_IGNORE);
}

TEST_CASE("more messages can be in flight than any staging pool holds") {
  const auto [messages, bytes] = GENERATE(table<int, std::size_t>(
      {{1000, 24}, {600, 5 * kibibyte + 1}, {64, 200 * kibibyte}, {24, 600 * kibibyte}}));
  const MemoryKind kind = GENERATE(MemoryKind::device, MemoryKind::pool);
  Memory from = own_memory(kind, messages * bytes);
  const Memory to = own_memory(kind, messages * bytes);
  from.fill(seed_of(bytes, rank()));

  // The last message is received first, so none of the others may stand in its way.
  std::vector<MPI_Request> requests;
  for (int tag = 0; tag < messages; ++tag) {
    MPI_Isend(from.data() + tag * bytes, count_of(bytes), MPI_BYTE, next_rank(), tag,
              MPI_COMM_WORLD, &requests.emplace_back());
  }
  for (int tag = messages - 1; tag >= 0; --tag) {
    MPI_Irecv(to.data() + tag * bytes, count_of(bytes), MPI_BYTE, previous_rank(), tag,
              MPI_COMM_WORLD, &requests.emplace_back());
    if (tag == messages - 1) {
      MPI_Wait(&requests.back(), MPI_STATUS_IGNORE);
    }
  }
  MPI_Waitall(count_of(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  CHECK(to.mismatch(seed_of(bytes, previous_rank())) == "");
}

TEST_CASE("a buffer may be rewritten as soon as its send ends, whichever side is late") {
  const std::size_t bytes = GENERATE(8, 3001);
  const int burst = GENERATE(1, 20);
  CAPTURE(bytes, burst);
  Memory from = own_memory(MemoryKind::device, burst * bytes);
  const Memory to = own_memory(MemoryKind::device, burst * bytes);
  std::mt19937 random(rank());
  from.fill(seed_of(0, rank()));
  for (int round = 0; round < 100; ++round) {
    std::vector<MPI_Request> sends(burst);
    std::vector<MPI_Request> receives(burst);
    for (int index = 0; index < burst; ++index) {
      MPI_Irecv(to.data() + index * bytes, count_of(bytes), MPI_BYTE, previous_rank(), 0,
                MPI_COMM_WORLD, &receives[index]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime() + 1e-6 * static_cast<double>(random() % 20);
    while (MPI_Wtime() < start) {
    }
    for (int index = 0; index < burst; ++index) {
      MPI_Isend(from.data() + index * bytes, count_of(bytes), MPI_BYTE, next_rank(), 0,
                MPI_COMM_WORLD, &sends[index]);
    }
    MPI_Waitall(burst, sends.data(), MPI_STATUSES_IGNORE);
    from.fill(seed_of(round + 1, rank()));
    MPI_Waitall(burst, receives.data(), MPI_STATUSES_IGNORE);
    CHECK(to.mismatch(seed_of(round, previous_rank())) == "");
  }
}

TEST_CASE("small sends end before their receives are posted, and leave the buffer free") {
  constexpr int messages = 20;
  const MemoryKind kind = GENERATE(from_range(memory_kinds()));
  Memory buffer = own_memory(kind, GENERATE(8, 4 * kibibyte));
  CAPTURE(kind, buffer.size());
  for (int message = 0; message < messages; ++message) {
    buffer.fill(seed_of(message, rank()));
    MPI_Send(buffer.data(), count_of(buffer.size()), MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD);
  }
  for (int message = 0; message < messages; ++message) {
    MPI_Recv(buffer.data(), count_of(buffer.size()), MPI_BYTE, previous_rank(), 0, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    CHECK(buffer.mismatch(seed_of(message, previous_rank())) == "");
  }
}

TEST_CASE("a message that is too long is an error and writes nothing past the buffer") {
  using enum MemoryKind;
  const ErrorsReturn errors_return;
  const auto [from_kind, to_kind] = GENERATE(table<MemoryKind, MemoryKind>(
      {{device, device}, {host, device}, {device, host}, {pool, vmm}}));
  for (const std::size_t bytes : path_sizes()) {
    Memory from = own_memory(from_kind, bytes);
    from.fill(1);
    for (const std::size_t room : {std::size_t{0}, std::size_t{3}, bytes - 1}) {
      CAPTURE(from_kind, to_kind, bytes, room);
      const Memory to = own_memory(to_kind, room);
      MPI_Request send = MPI_REQUEST_NULL;
      MPI_Isend(from.data(), count_of(bytes), MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD, &send);
      const int result = MPI_Recv(to.data(), count_of(room), MPI_BYTE, previous_rank(), 0,
                                  MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      CHECK(error_class(result) == MPI_ERR_TRUNCATE);
      CHECK(MPI_Wait(&send, MPI_STATUS_IGNORE) == MPI_SUCCESS);
      CHECK(to.guards_intact());
    }
  }
}

std::atomic<bool> receiver_is_done;

TEST_CASE("a nonblocking send reaches its receiver while the sender stays outside MPI",
          "[needs_2_ranks]") {
  std::signal(SIGUSR1, [](int) { receiver_is_done = true; });
  int sender_process = getpid();
  MPI_Bcast(&sender_process, 1, MPI_INT, 0, MPI_COMM_WORLD);

  const MemoryKind kind = GENERATE(MemoryKind::device, MemoryKind::pool, MemoryKind::managed);
  for (const std::size_t bytes : path_sizes()) {
    CAPTURE(kind, bytes);
    Memory buffer = own_memory(kind, bytes);
    if (rank() == 0) {
      buffer.fill(bytes);
      MPI_Request send = MPI_REQUEST_NULL;
      MPI_Isend(buffer.data(), count_of(bytes), MPI_BYTE, 1, 0, MPI_COMM_WORLD, &send);
      while (!receiver_is_done.exchange(false)) {
        usleep(200);
      }
      MPI_Wait(&send, MPI_STATUS_IGNORE);
    } else if (rank() == 1) {
      MPI_Recv(buffer.data(), count_of(bytes), MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      CHECK(buffer.mismatch(bytes) == "");
      kill(sender_process, SIGUSR1);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

}  // namespace
}  // namespace weft::test
