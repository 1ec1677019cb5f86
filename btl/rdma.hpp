// How a NIC reads and writes a peer's host memory without that peer's CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/async/task.hpp"
#include "base/bytes.hpp"
#include "base/immovable.hpp"
#include "btl/packet.hpp"

namespace weft::btl {

// Keeps memory open to the network.
class Registration : base::Immovable {
 public:
  virtual ~Registration() = default;

  // What a peer needs to reach the memory.
  virtual base::Bytes key() const = 0;
};

// An operation on one aligned word of 4 or 8 bytes.
struct Atomic {
  enum class Kind { add, swap, compare_and_swap };

  Kind kind;
  std::size_t width;
  std::uint64_t operand;
  std::uint64_t expected = 0;
};

// A peer's registered memory. Addresses are the peer's own, and operations are not ordered.
class RemoteRegion : base::Immovable {
 public:
  virtual ~RemoteRegion() = default;

  // Ends when `from` may be used again; the bytes have arrived only after a flush.
  virtual base::Task<> put(std::byte* to, base::Bytes from) = 0;
  virtual base::Task<> get(base::MutableBytes to, const std::byte* from) = 0;
  virtual base::Task<> flush() = 0;

  // Returns what the word held. It is atomic only with other calls of this function.
  virtual base::Task<std::uint64_t> apply(Atomic atomic, std::byte* word) = 0;
};

class Rdma {
 public:
  // Both return null if the network refuses. The memory is not empty, and the peer may be this
  // process. The owner must keep making progress, because some networks only emulate RDMA.
  virtual std::unique_ptr<Registration> expose(base::MutableBytes memory) = 0;
  virtual std::unique_ptr<RemoteRegion> unpack_rkey(Peer owner, base::Bytes key) = 0;

 protected:
  ~Rdma() = default;
};

}  // namespace weft::btl
