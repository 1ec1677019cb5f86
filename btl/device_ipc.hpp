// How a process gets to address a peer's device memory directly.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "base/immovable.hpp"
#include "btl/packet.hpp"
#include "datatype/buffer.hpp"

namespace weft::btl {

// Names a buffer to the peers of the process that exposed it. Plain data, to be sent any way.
using MemoryKey = std::array<std::uint64_t, 15>;

// The first byte of a peer's buffer, which stays mapped for as long as this pointer lives.
using IpcMapping = std::shared_ptr<std::byte>;

class DeviceIpc : base::Immovable {
 public:
  virtual ~DeviceIpc() = default;

  // Whether `peer`, which may be this process, can have memory to expose. All peers agree on it.
  virtual bool serves(Peer peer) = 0;

  // Empty unless the buffer is contiguous device memory that other processes can map.
  virtual std::optional<MemoryKey> expose(const datatype::Buffer& buffer) = 0;

  // Counts a use of a small device buffer, and says whether its allocation has had enough of them
  // to repay being mapped.
  virtual bool worth_mapping(const datatype::Buffer& buffer) = 0;

  // Null if `context` cannot reach that memory. The owner keeps the buffer until told otherwise.
  virtual IpcMapping attach(Peer owner, const MemoryKey& key, gpu::Context& context) = 0;
};

}  // namespace weft::btl
