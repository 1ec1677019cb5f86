// What an importer needs to map a device buffer, and the packets that keep both caches in step.
#pragma once

#include <cstdint>

#include "btl/packet.hpp"
#include "gpu/cuda/cuda_types.hpp"

namespace weft::btl_cuda_ipc {

struct IpcKey {
  gpu::cu::IpcHandle handle;
  gpu::cu::Uuid gpu;
  std::uint64_t buffer_id;

  // The whole allocation, in the exporter's address space, and the buffer's place within it.
  std::uint64_t start;
  std::uint64_t bytes;
  std::uint64_t offset;

  bool may_stay_open;
};

// From an importer that has cached a mapping.
struct OpenedHeader {
  static constexpr auto kind = btl::PacketKind::ipc_opened;
  std::uint64_t buffer_id;
};

// From the exporter, when the allocation has been freed or evicted.
struct CloseHeader {
  static constexpr auto kind = btl::PacketKind::ipc_close;
  std::uint64_t buffer_id;
};

}  // namespace weft::btl_cuda_ipc
