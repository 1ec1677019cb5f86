// Every range of addresses that the driver knows: what it is, and whose.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "base/bytes.hpp"
#include "base/immovable.hpp"
#include "base/os/shared_segment.hpp"
#include "fake_cuda/arena.hpp"
#include "fake_cuda/context.hpp"
#include "fake_cuda/physical_memory.hpp"

namespace weft::fake_cuda {

// The granularity of virtual memory management.
inline constexpr std::size_t granule_bytes = 2 * base::mebibyte;

enum class Kind { device, pool, vmm, imported, managed, pinned, registered };

// What a handle of virtual memory management names: memory of this process, or else of another.
struct PhysicalAllocation {
  std::shared_ptr<Extent> extent;
  std::shared_ptr<Import> import;
};

struct Region {
  std::byte* start() const { return addresses.data(); }
  std::byte* end() const { return addresses.data() + addresses.size(); }
  bool on_host() const { return kind == Kind::pinned || kind == Kind::registered; }

  Kind kind = Kind::device;
  base::MutableBytes addresses;
  CUdevice device = 0;
  Context* owner = nullptr;  // Null for pool and VMM memory, which outlives contexts.
  Arena* arena = nullptr;    // Null for memory that the host can dereference.
  std::uint64_t buffer_id = 0;
  bool accessible = true;     // VMM memory is not, until access is granted.
  bool lies_on_host = false;  // VMM memory of a NUMA node, which only `device` can access.
  bool sync_memops = false;
  int opens = 1;
  CUmemoryPool pool = nullptr;  // Null for a device's default pool.

  std::shared_ptr<Extent> extent;
  std::shared_ptr<Import> import;
  base::Mapping host_pages;
};

class Memory : base::Immovable {
 public:
  explicit Memory(const Machine& machine) : machine_{machine}, physical_memory_{machine} {}

  Region& allocate_on_device(Kind kind, Context& context, std::size_t bytes);
  Region& allocate_on_host(Kind kind, Context& context, std::size_t bytes);
  void register_host(Context& context, base::MutableBytes bytes);
  void map(base::MutableBytes addresses, const PhysicalAllocation& allocation);
  Region& open(Context& context, const IpcHandle& handle);
  Region& import(Kind kind, Context& context, const IpcHandle& handle);

  void remove(Region& region);
  void remove_all_of(const Context& context);

  // Null for pageable memory and for addresses that nothing is mapped at.
  Region* find(const std::byte* address);

  // Whether the bytes all lie in one allocation, which `first` starts or continues.
  bool covers(const Region& first, base::Bytes bytes);

  bool overlaps(base::MutableBytes bytes);
  bool is_device_address(const std::byte* address) const;

  // Opens or closes what a kernel on this device can address.
  void set_open(CUdevice device, bool open);

  std::size_t import_count() const;
  PhysicalMemory& physical_memory() { return physical_memory_; }

  // Addresses are reserved there before it is known which device they will serve.
  Arena& virtual_arena() { return arenas_[no_device]; }

 private:
  static constexpr CUdevice no_device = -1;

  Region& add(Region region);

  const Machine& machine_;
  PhysicalMemory physical_memory_;
  std::map<CUdevice, Arena> arenas_;
  std::map<const std::byte*, Region> regions_;
  std::uint64_t last_buffer_id_ = 0;
};

}  // namespace weft::fake_cuda
