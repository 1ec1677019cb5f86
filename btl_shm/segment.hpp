// What a process shows its peers: a modex entry, and a sparse segment that holds a header and then
// a ring for each process that may write to it.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/bytes.hpp"
#include "base/os/cma.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/shared_segment.hpp"
#include "btl_shm/cooperative_copy.hpp"
#include "btl_shm/ring.hpp"

namespace weft::btl_shm {

// How many processes of other jobs can write to one rank, besides those of its own. One counts
// from its first packet until it has ended.
inline constexpr std::size_t max_foreign_peers = 1024;

struct ShmAddress {
  static constexpr std::string_view key = "weft.shm";

  base::SegmentKey segment;
  std::uint64_t rings = 0;
  base::SocketName doorbell{};
  base::CmaKey memory;
};

struct SegmentHeader {
  // A writer takes the next ring when it first sends, and the owner polls only those taken.
  alignas(base::false_sharing_range) std::atomic<std::uint32_t> rings_claimed;

  // Writers read this after every packet. It changes only when a thread sleeps or is woken.
  alignas(base::false_sharing_range) std::atomic<bool> doorbell_armed;

  std::array<CooperativeCopy, 64> copies;

  // Rings whose writers have ended, to be taken before any new one. Each entry is 0, or a ring + 1.
  std::atomic<bool> has_recycled;
  std::array<std::atomic<std::uint32_t>, max_foreign_peers> recycled;
};

inline std::size_t segment_header_bytes() {
  return base::round_up(sizeof(SegmentHeader), base::page_bytes());
}

inline std::size_t ring_offset(std::size_t ring) {
  return segment_header_bytes() + ring * largest_ring_bytes();
}

}  // namespace weft::btl_shm
