// A test's buffer, in any kind of memory, between guard bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "support/devices.hpp"
#include "support/pattern.hpp"

namespace weft::test {

enum class MemoryKind {
  host,
  pinned,           // cudaMallocHost
  managed,          // cudaMallocManaged
  device,           // cudaMalloc
  pool,             // cudaMallocAsync
  vmm,              // cuMemCreate and cuMemMap
  vmm_exportable,   // The same, made to be shared through a file descriptor.
  vmm_on_host,      // VMM memory of a NUMA node, to which only the GPU has access.
  pool_exportable,  // From a pool that was made to be shared through a file descriptor.
};

std::ostream& operator<<(std::ostream& stream, MemoryKind kind);

// Every kind but `pool_exportable` where there is a GPU, and `host` alone elsewhere.
std::vector<MemoryKind> memory_kinds();

// The same, but no more than `host` and `device`.
std::vector<MemoryKind> host_and_device();

struct Placement {
  int device = 0;
  std::size_t offset = 0;  // From an address that is a multiple of 256.
};

class Allocation;

// Its calls have finished when they return, and leave the thread's current context as it was.
// They wait for the default stream only, so they do not hide work that Weft has left unfinished.
class Memory {
 public:
  // What the guards hold, and the buffer until it is written.
  static constexpr std::byte blank{0xa5};

  Memory(MemoryKind kind, std::size_t bytes, Placement placement = {});
  Memory(Memory&& other) noexcept;
  Memory& operator=(Memory&& other) noexcept;
  ~Memory();

  template <class Element>
  static Memory holding(MemoryKind kind, const std::vector<Element>& elements,
                        Placement placement = {}) {
    Memory memory{kind, elements.size() * sizeof(Element), placement};
    memory.write(std::as_bytes(std::span{elements}));
    return memory;
  }

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }
  MemoryKind kind() const { return kind_; }

  void write(base::Bytes bytes, std::size_t offset = 0);
  void fill(std::uint64_t seed) { write(pattern(seed, size_)); }
  void clear();

  void read_into(base::MutableBytes bytes, std::size_t offset = 0) const;

  template <class Element = std::byte>
  std::vector<Element> read() const {
    std::vector<Element> elements(size_ / sizeof(Element));
    read_into(std::as_writable_bytes(std::span{elements}));
    return elements;
  }

  // Empty if the buffer starts with `expected`, is blank after that, and has its guards intact.
  // Otherwise a report: write CHECK(memory.mismatch(seed) == "").
  std::string mismatch(base::Bytes expected) const;
  std::string mismatch(std::uint64_t seed) const { return mismatch(pattern(seed, size_)); }

  bool guards_intact() const;

 private:
  std::string stray_write(std::size_t used) const;
  void check_range(std::size_t offset, std::size_t bytes) const;

  MemoryKind kind_;
  std::size_t size_;
  std::unique_ptr<Allocation> allocation_;
  std::byte* data_;
};

}  // namespace weft::test
