// The storage behind a Memory.
#pragma once

#include <cstddef>
#include <memory>

#include "base/bytes.hpp"
#include "base/immovable.hpp"
#include "support/memory.hpp"

namespace weft::test {

class Allocation : base::Immovable {
 public:
  virtual ~Allocation() = default;

  // Aligned to 256 bytes.
  virtual std::byte* start() const = 0;

  virtual void copy(std::byte* to, base::Bytes from) const = 0;
  virtual void set(base::MutableBytes bytes, std::byte value) const = 0;
};

// Whether the driver can make MemoryKind::vmm_on_host.
bool has_vmm_on_host();

// For every kind but `host`.
std::unique_ptr<Allocation> allocate_from_driver(MemoryKind kind, std::size_t bytes, int device);

}  // namespace weft::test
