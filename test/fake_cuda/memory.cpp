#include "fake_cuda/memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

namespace weft::fake_cuda {
namespace {

// What new memory holds at its front, and in the rest of its last page.
constexpr std::byte garbage{0xcd};
constexpr std::size_t most_garbage_bytes = 64 * base::kibibyte;

base::MutableBytes whole_pages(base::MutableBytes bytes) {
  return {bytes.data(), base::round_up(bytes.size(), base::page_bytes())};
}

// The rest of the last page, where an overrun does not fault.
base::MutableBytes slack_of(const Region& region) {
  return {Arena::hidden_address(region.end()),
          whole_pages(region.addresses).size() - region.addresses.size()};
}

void fill_with_garbage(base::MutableBytes bytes) {
  std::memset(bytes.data(), std::to_integer<int>(garbage),
              std::min(bytes.size(), most_garbage_bytes));
}

}  // namespace

Region& Memory::allocate_on_device(Kind kind, Context& context, std::size_t bytes) {
  require(bytes != 0);
  std::shared_ptr<Extent> extent = physical_memory_.allocate(context.device, bytes);
  Arena& arena = arenas_[context.device];
  const base::MutableBytes addresses{arena.reserve(extent->bytes, base::page_bytes()), bytes};
  arena.map(whole_pages(addresses), physical_memory_.file(), extent->offset);
  Region& region = add({.kind = kind,
                        .addresses = addresses,
                        .device = context.device,
                        .owner = kind == Kind::pool ? nullptr : &context,
                        .arena = &arena,
                        .extent = std::move(extent)});
  fill_with_garbage({Arena::hidden_address(region.start()), bytes});
  fill_with_garbage(slack_of(region));
  return region;
}

Region& Memory::allocate_on_host(Kind kind, Context& context, std::size_t bytes) {
  require(bytes != 0);
  require(bytes <= machine_.memory_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  base::Mapping pages = base::Mapping::anonymous(bytes);
  const base::MutableBytes addresses{pages.data(), bytes};
  fill_with_garbage(addresses);
  return add({.kind = kind,
              .addresses = addresses,
              .device = context.device,
              .owner = &context,
              .host_pages = std::move(pages)});
}

void Memory::register_host(Context& context, base::MutableBytes bytes) {
  require(!bytes.empty() && bytes.data() != nullptr && !is_device_address(bytes.data()));
  require(!overlaps(bytes), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  add({.kind = Kind::registered, .addresses = bytes, .device = context.device, .owner = &context});
}

void Memory::map(base::MutableBytes addresses, const PhysicalAllocation& allocation) {
  const auto& [extent, import] = allocation;
  const base::MutableBytes reserved = virtual_arena().reservation_at(addresses.data());
  require(!reserved.empty() &&
          addresses.size() == (import ? import->handle().bytes : extent->bytes) &&
          !overlaps(addresses) && address_of(addresses.data()) % granule_bytes == 0 &&
          addresses.data() + addresses.size() <= reserved.data() + reserved.size());
  if (import) {
    virtual_arena().map(addresses, import->file(), import->offset());
  } else {
    virtual_arena().map(addresses, physical_memory_.file(), extent->offset);
  }
  add({.kind = Kind::vmm,
       .addresses = addresses,
       .device = import ? 0 : extent->device,
       .arena = &virtual_arena(),
       .accessible = false,
       .lies_on_host = !import && extent->lies_on_host,
       .extent = extent,
       .import = import});
}

Region& Memory::open(Context& context, const IpcHandle& handle) {
  require(handle.address != 0, CUDA_ERROR_INVALID_HANDLE);
  require(handle.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);
  const int gpu = machine_.gpu_of(context.device);
  require(gpu == handle.gpu || are_peers(gpu, handle.gpu), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);

  for (auto& [start, region] : regions_) {
    if (region.kind == Kind::imported && region.device == context.device &&
        region.import->handle() == handle) {
      require(region.owner == &context, CUDA_ERROR_ALREADY_MAPPED);
      ++region.opens;
      return region;
    }
  }
  return import(Kind::imported, context, handle);
}

Region& Memory::import(Kind kind, Context& context, const IpcHandle& handle) {
  auto import = std::make_shared<Import>(handle);
  Arena& arena = arenas_[context.device];
  const std::size_t page = base::page_bytes();
  const base::MutableBytes addresses{arena.reserve(base::round_up(handle.bytes, page), page),
                                     handle.bytes};
  arena.map(whole_pages(addresses), import->file(), import->offset());
  return add({.kind = kind,
              .addresses = addresses,
              .device = context.device,
              .owner = kind == Kind::pool ? nullptr : &context,
              .arena = &arena,
              .import = std::move(import)});
}

void Memory::remove(Region& region) {
  if (region.arena != nullptr) {
    const base::MutableBytes slack = slack_of(region);
    abort_unless(region.import != nullptr ||
                     std::count(slack.begin(), slack.end(), garbage) == std::ssize(slack),
                 "a kernel wrote past the end of an allocation");
    region.arena->unmap(whole_pages(region.addresses));
    if (region.kind != Kind::vmm) {
      region.arena->release(region.start());
    }
  }
  regions_.erase(region.start());
}

void Memory::remove_all_of(const Context& context) {
  for (auto next = regions_.begin(); next != regions_.end();) {
    Region& region = (next++)->second;
    if (region.owner == &context) {
      remove(region);
    }
  }
}

Region* Memory::find(const std::byte* address) {
  const auto after = regions_.upper_bound(address);
  if (after == regions_.begin()) {
    return nullptr;
  }
  Region& region = std::prev(after)->second;
  return address < region.end() ? &region : nullptr;
}

bool Memory::covers(const Region& first, base::Bytes bytes) {
  // Only mappings that lie side by side in one reservation make up one allocation.
  const Region* region = &first;
  while (region != nullptr && region->accessible) {
    if (bytes.size() <= static_cast<std::size_t>(region->end() - bytes.data())) {
      return true;
    }
    region = region->kind == Kind::vmm ? find(region->end()) : nullptr;
  }
  return false;
}

bool Memory::is_device_address(const std::byte* address) const {
  return std::any_of(arenas_.begin(), arenas_.end(),
                     [&](const auto& entry) { return entry.second.contains(address); });
}

void Memory::set_open(CUdevice device, bool open) {
  for (auto& [served, arena] : arenas_) {
    if (served == device || served == no_device) {
      arena.set_open(open);
    }
  }
}

std::size_t Memory::import_count() const {
  return std::count_if(regions_.begin(), regions_.end(), [](const auto& entry) {
    return entry.second.import && entry.second.kind != Kind::vmm;
  });
}

Region& Memory::add(Region region) {
  region.buffer_id = ++last_buffer_id_;
  const std::byte* start = region.start();
  const auto [entry, is_new] = regions_.emplace(start, std::move(region));
  abort_unless(is_new, "host pages were unmapped while they were registered");
  return entry->second;
}

bool Memory::overlaps(base::MutableBytes bytes) {
  const auto next = regions_.lower_bound(bytes.data());
  return find(bytes.data()) != nullptr ||
         (next != regions_.end() && next->first < bytes.data() + bytes.size());
}

}  // namespace weft::fake_cuda
