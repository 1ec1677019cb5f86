// What the driver knows about the memory at an address. None of this needs a current context.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::gpu {

class Driver;

struct Allocation {
  // Never reused within a process, unlike addresses and IPC handles. Zero for unknown memory.
  std::uint64_t buffer_id = 0;
  std::byte* start = nullptr;
  std::size_t bytes = 0;
  bool managed = false;
  bool has_ipc_handle = false;  // Not so for managed, pool and VMM memory.
  bool has_synchronous_copies = false;
};

Allocation allocation_at(const Driver& driver, const void* address);

// From the address to its allocation's end. Zero for unknown memory.
std::size_t bytes_left_in_allocation(const Driver& driver, const std::byte* address);

}  // namespace weft::gpu
