// What the tests of enqueued calls share.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "support/enqueuing.hpp"
#include "support/mpi.hpp"
#include "support/slow_kernel_module.hpp"

namespace weft::test {

using Words = std::vector<std::uint32_t>;

inline int next_rank() {
  return (rank() + 1) % size();
}

inline int previous_rank() {
  return (rank() + size() - 1) % size();
}

inline int own_device() {
  return rank() % device_count();
}

inline Words words_of(int owner, std::size_t count, std::uint32_t addend = 0) {
  Words words(count);
  std::iota(words.begin(), words.end(), owner * 1'000'003U + addend);
  return words;
}

inline Memory holding(const Words& words, MemoryKind kind = MemoryKind::device) {
  return Memory::holding(kind, words, {.device = own_device()});
}

inline Memory blank(std::size_t words, MemoryKind kind = MemoryKind::device) {
  return {kind, words * sizeof(std::uint32_t), {.device = own_device()}};
}

inline std::string mismatch(const Memory& memory, const Words& expected) {
  return memory.mismatch(std::as_bytes(std::span{expected}));
}

inline void expect_error(int code, int expected_class, const std::string& words) {
  CAPTURE(error_text(code), words);
  CHECK(error_class(code) == expected_class);
  CHECK(error_text(code).find(words) != std::string::npos);
}

inline constexpr StreamOptions direct{.direct_limit = "256K"};

inline StreamOptions relayed_or_direct(bool is_direct) {
  return is_direct ? direct : StreamOptions{};
}

// A stream on this rank's GPU, and a kernel for it.
struct StreamFixture : OnDevice, StreamWorld {
  explicit StreamFixture(const StreamOptions& options = {})
      : OnDevice{own_device()}, StreamWorld{options} {}

  // Queues to[i] = from[i] + addend.
  void slowly_add(const Memory& to, const Memory& from, std::uint32_t addend) const {
    kernel.launch(cuda, {reinterpret_cast<std::uint32_t*>(to.data()),
                         reinterpret_cast<const std::uint32_t*>(from.data()),
                         std::min(to.size(), from.size()) / sizeof addend, addend});
  }

  void pass_on(const void* sent, void* received, int count, MPI_Datatype type) const {
    std::array<MPI_Request, 2> requests{};
    MPIX_Irecv_enqueue(received, count, type, previous_rank(), 0, comm, requests.data());
    MPIX_Isend_enqueue(sent, count, type, next_rank(), 0, comm, &requests[1]);
    MPIX_Waitall_enqueue(2, requests.data(), MPI_STATUSES_IGNORE);
  }

  void pass_on(const Memory& sent, const Memory& received) const {
    pass_on(sent.data(), received.data(), static_cast<int>(sent.size()), MPI_BYTE);
  }

  SlowKernel kernel;
};

}  // namespace weft::test
