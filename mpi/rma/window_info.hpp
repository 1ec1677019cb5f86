// What an origin knows of one rank's part of a window.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "base/os/shared_segment.hpp"
#include "btl/device_ipc.hpp"
#include "btl/rdma.hpp"
#include "datatype/buffer.hpp"
#include "mpi/rma/control.hpp"

namespace weft::rma {

struct Target {
  std::byte* mapped = nullptr;  // Where this process has it, if it is host memory that it can load.
  std::size_t bytes = 0;
  std::int64_t unit = 1;
  Control* control = nullptr;    // Null if the two ranks share no memory.
  std::byte* address = nullptr;  // In its owner's process.
  bool on_device = false;
};

// What the ranks agreed on when they made a window.
struct WindowInfo {
  int flavor = 0;
  datatype::Buffer own;
  std::vector<Target> targets;

  // The node's Controls, and the memory of an allocated or shared window.
  base::Mapping segment;

  // By rank, for the device memory on this node that can be mapped.
  std::map<int, btl::MemoryKey> device_keys;
  std::shared_ptr<void> exposure;  // Releases this rank's key.

  // By rank, and empty for one that has none. The list is empty if the window does without RDMA.
  std::vector<std::vector<std::byte>> rdma_keys;
  std::unique_ptr<btl::Registration> registration;

  // Whether every accumulate on words of 4 or 8 bytes uses network atomics.
  bool network_atomics = false;
};

}  // namespace weft::rma
