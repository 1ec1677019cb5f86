// What an importer needs to map a device buffer, and the packets that keep both caches in step.
#pragma once

#include <array>
#include <cstdint>

#include "base/os/descriptor_server.hpp"
#include "btl/packet.hpp"
#include "gpu/allocation.hpp"
#include "gpu/cuda/cuda_types.hpp"

namespace weft::btl_cuda_ipc {

struct LegacyHandle {
  gpu::cu::IpcHandle handle;

  // The allocation in the exporter's address space.
  std::uint64_t start;
  std::uint64_t bytes;
};

// Consecutive VMM mappings. The secrets of their descriptors count up from the first.
struct VmmHandle {
  struct Run {
    std::uint64_t bytes : 48;  // Of each mapping.
    std::uint64_t count : 16;
  };

  base::DescriptorKey first;
  std::array<Run, 8> runs;
};

struct PoolHandle {
  base::DescriptorKey pool;
  gpu::cu::PoolPointer pointer;
};

struct IpcKey {
  union Handle {
    Handle() : legacy{} {}
    Handle(const LegacyHandle& handle) : legacy{handle} {}
    Handle(const VmmHandle& handle) : vmm{handle} {}
    Handle(const PoolHandle& handle) : pool{handle} {}

    LegacyHandle legacy;
    VmmHandle vmm;
    PoolHandle pool;
  };

  Handle handle;
  gpu::cu::Uuid gpu;

  // Names the exported memory, and is never reused for other memory, unlike addresses and handles.
  std::uint64_t id;

  std::uint64_t offset : 48;  // Of the buffer, within the exported memory.
  gpu::HandleKind kind : 8;   // Which member of `handle` is in use.
  bool may_stay_open : 1;
};

// From an importer that has cached a mapping.
struct OpenedHeader {
  static constexpr auto kind = btl::PacketKind::ipc_opened;
  std::uint64_t id;
  gpu::cu::Uuid importer_gpu;
};

// From the exporter, when the memory has been freed or evicted.
struct CloseHeader {
  static constexpr auto kind = btl::PacketKind::ipc_close;
  std::uint64_t id;
};

}  // namespace weft::btl_cuda_ipc
