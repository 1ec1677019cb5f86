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

namespace weft::gpu {
class Arena;
struct ArenaKey;
}  // namespace weft::gpu

namespace weft::btl {

// Names a buffer to the peers of the process that exposed it. Plain data, to be sent any way.
using MemoryKey = std::array<std::uint64_t, 15>;

// The first byte of a peer's buffer, which stays mapped for as long as this pointer lives.
using IpcMapping = std::shared_ptr<std::byte>;

// Peers keep a mapping of the first two kinds, which are refused unless the cache has room for it,
// and the GPU for a second copy.
enum class MapPolicy {
  when_reused,  // Once the allocation's uses have cost as much as mapping it would.
  at_once,
  regardless,  // Mapped only while an IpcMapping lives. The key lasts until release().
};

class DeviceIpc : base::Immovable {
 public:
  virtual ~DeviceIpc() = default;

  // Whether `peer`, which may be this process, can have memory to expose. All peers agree on it.
  virtual bool serves(Peer peer) = 0;

  // Empty unless the buffer is contiguous device memory that other processes can map.
  virtual std::optional<MemoryKey> expose(const datatype::Buffer& buffer, MapPolicy policy) = 0;

  // Call it once for each key that was exposed `regardless`, when no peer will attach it any more.
  virtual void release(const MemoryKey& key) = 0;

  // Null if `context` cannot reach that memory. The owner keeps the buffer until told otherwise.
  virtual IpcMapping attach(Peer owner, const MemoryKey& key, gpu::Context& context) = 0;

  // This rank's arena on the context's GPU, and the start of a peer's. Null if it cannot be had.
  virtual base::Task<gpu::Arena*> own_arena(gpu::Context& context) = 0;
  virtual IpcMapping attach_arena(Peer owner, const gpu::ArenaKey& key, gpu::Context& context) = 0;

  // Ends a peer's waits for a turn that this rank has failed to write into that peer's arena.
  virtual void report_failed_write(Peer owner, const gpu::ArenaKey& key, std::uint64_t turn) = 0;
};

}  // namespace weft::btl
