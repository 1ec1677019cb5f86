// What the device tests share: a ring of ranks, and traffic that exercises each path once.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "base/bytes.hpp"
#include "support/mpi.hpp"

namespace weft::test {

// Above every limit up to which Weft stages a message or a reduction.
inline constexpr std::size_t large_bytes = base::mebibyte + 24;

inline int next_rank(MPI_Comm comm = MPI_COMM_WORLD) {
  return (rank(comm) + 1) % size(comm);
}

inline int previous_rank(MPI_Comm comm = MPI_COMM_WORLD) {
  return (rank(comm) + size(comm) - 1) % size(comm);
}

// Devices go to the ranks round-robin.
inline int own_device() {
  return device_count() == 0 ? 0 : rank() % device_count();
}

inline Memory own_memory(MemoryKind kind, std::size_t bytes, std::size_t offset = 0) {
  return {kind, bytes, {.device = own_device(), .offset = offset}};
}

// Different for each message and each sender.
inline std::uint64_t seed_of(std::uint64_t message, int sender) {
  return message * 64 + sender;
}

inline int count_of(std::size_t bytes) {
  return static_cast<int>(bytes);
}

inline void shift(const void* from, void* to, std::size_t bytes, MPI_Comm comm = MPI_COMM_WORLD) {
  MPI_Sendrecv(from, count_of(bytes), MPI_BYTE, next_rank(comm), 0, to, count_of(bytes), MPI_BYTE,
               previous_rank(comm), 0, comm, MPI_STATUS_IGNORE);
}

// The sum over the ranks of their patterns, taken as 32-bit words.
inline std::vector<std::uint32_t> sum_of_patterns(std::uint64_t message, std::size_t bytes,
                                                  int ranks) {
  std::vector<std::uint32_t> sums(bytes / sizeof(std::uint32_t));
  std::vector<std::uint32_t> words(sums.size());
  for (int sender = 0; sender < ranks; ++sender) {
    std::memcpy(words.data(), pattern(seed_of(message, sender), bytes).data(), bytes);
    for (std::size_t index = 0; index < sums.size(); ++index) {
      sums[index] += words[index];
    }
  }
  return sums;
}

// Sends a small, a medium and a large message round the ring, and does a large allreduce.
// The buffers, which need only look like a Memory, have `large_bytes` each.
template <class Buffer>
void check_traffic(Buffer& from, Buffer& to, MPI_Comm comm = MPI_COMM_WORLD) {
  static std::uint64_t world_messages = 0;
  const std::uint64_t message = comm == MPI_COMM_WORLD ? ++world_messages : 0;
  from.write(pattern(seed_of(message, rank(comm)), large_bytes));
  to.clear();
  for (const std::size_t bytes : {std::size_t{8}, 20 * base::kibibyte, large_bytes}) {
    CAPTURE(bytes);
    shift(from.data(), to.data(), bytes, comm);
    CHECK(to.mismatch(pattern(seed_of(message, previous_rank(comm)), bytes)) == "");
  }

  const std::vector<std::uint32_t> sums = sum_of_patterns(message, large_bytes, size(comm));
  MPI_Allreduce(from.data(), to.data(), count_of(sums.size()), MPI_UINT32_T, MPI_SUM, comm);
  CHECK(to.mismatch(std::as_bytes(std::span{sums})) == "");
}

inline void check_traffic(MemoryKind kind, int device, MPI_Comm comm = MPI_COMM_WORLD) {
  CAPTURE(kind, device);
  Memory from{kind, large_bytes, {.device = device}};
  Memory to{kind, large_bytes, {.device = device}};
  check_traffic(from, to, comm);
}

}  // namespace weft::test
