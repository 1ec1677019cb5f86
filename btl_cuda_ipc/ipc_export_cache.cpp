#include "btl_cuda_ipc/ipc_export_cache.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "base/slow_path.hpp"
#include "gpu/allocation.hpp"
#include "gpu/context.hpp"
#include "gpu/cuda/driver.hpp"
#include "gpu/driver_thread.hpp"

namespace weft::btl_cuda_ipc {
namespace {

// Checking this many exports for frees takes about as long as opening one handle.
constexpr std::size_t most_exports = 1024;

// Frees are looked for at every new export, and this often while old exports are in use.
constexpr base::Nanoseconds sweep_interval = 100 * base::millisecond;

// The limit on bytes spares what was used this recently. Without that, two arenas that each exceed
// it would be mapped again for every message.
constexpr base::Nanoseconds grace_period = base::second;

// A mapping saves a small message some microseconds, but takes 130 to open. A program that
// allocates a buffer for each message would only lose.
constexpr std::uint64_t uses_before_mapping = 8;
constexpr std::size_t most_counted_allocations = 4096;

std::optional<gpu::cu::IpcHandle> handle_of(const std::byte* start, const gpu::Context& context) {
  if (context.driver_thread().is_blocked()) {
    return std::nullopt;
  }
  const auto answer = context.driver_thread().submit([&context, start] {
    const gpu::ContextGuard context_guard{context};
    gpu::cu::IpcHandle handle{};
    const gpu::cu::Result result = context.driver().ipc_get_handle.attempt(&handle, start);
    return std::pair{result, handle};
  });
  if (!gpu::is_ready(answer)) {
    return std::nullopt;
  }
  const auto& [result, handle] = answer.get();
  if (result != gpu::cu::Result::success) {
    base::announce(base::SlowPath::failed_ipc,
                   "GPU messages within the node take extra copies, because cuIpcGetMemHandle "
                   "fails with {}",
                   context.driver().name_of(result));
    return std::nullopt;
  }
  return handle;
}

}  // namespace

IpcExportCache::IpcExportCache(const ControlChannel& control, std::size_t cache_limit)
    : control_{control}, cache_limit_{cache_limit} {
  control_.dispatcher.on(*this, &IpcExportCache::on_opened);
}

std::optional<IpcKey> IpcExportCache::expose(const datatype::Buffer& buffer) {
  if (buffer.device == nullptr || !buffer.contiguous()) {
    return std::nullopt;
  }
  const gpu::Driver& driver = buffer.device->driver();
  const gpu::Allocation allocation = gpu::allocation_at(driver, buffer.address);
  if (!allocation.has_ipc_handle && buffer.bytes >= base::smallest_notable_bytes) {
    base::announce(base::SlowPath::unmappable_memory,
                   "GPU messages within the node take an extra copy, because other processes "
                   "cannot map {} memory",
                   allocation.managed ? "managed" : "pool or VMM");
  }
  if (!allocation.has_ipc_handle || !allocation.contains(buffer.span())) {
    return std::nullopt;
  }

  const base::Nanoseconds now = base::now();
  const auto known = exports_.find(allocation.buffer_id);
  if (known == exports_.end() || now - last_sweep_ > sweep_interval) {
    withdraw_freed(driver);
    last_sweep_ = now;
  }
  Export* entry = known != exports_.end() ? &known->second : add(allocation, *buffer.device);
  if (entry == nullptr) {
    return std::nullopt;
  }
  entry->last_use = now;
  IpcKey key = entry->key;
  key.offset = static_cast<std::size_t>(buffer.address - allocation.start);
  return key;
}

bool IpcExportCache::worth_mapping(const datatype::Buffer& buffer) {
  if (cache_limit_ == 0) {
    return false;
  }
  if (uses_.size() == most_counted_allocations) {
    uses_.clear();
  }
  const gpu::Allocation allocation = gpu::allocation_at(buffer.device->driver(), buffer.address);
  return ++uses_[allocation.buffer_id] > uses_before_mapping;
}

IpcExportCache::Export* IpcExportCache::add(const gpu::Allocation& allocation,
                                            const gpu::Context& context) {
  const std::optional<gpu::cu::IpcHandle> handle = handle_of(allocation.start, context);
  if (!handle) {
    return nullptr;
  }
  IpcKey key{.gpu = context.uuid(),
             .buffer_id = allocation.buffer_id,
             .start = reinterpret_cast<std::uintptr_t>(allocation.start),
             .bytes = allocation.bytes,
             .may_stay_open = cache_limit_ != 0};
  key.handle = *handle;
  make_room(allocation.bytes);
  exported_bytes_ += allocation.bytes;
  return &exports_.emplace(allocation.buffer_id, Export{key, allocation.start}).first->second;
}

void IpcExportCache::withdraw_freed(const gpu::Driver& driver) {
  for (auto entry = exports_.begin(); entry != exports_.end();) {
    const bool freed = gpu::allocation_at(driver, entry->second.start).buffer_id != entry->first;
    entry = freed ? withdraw(entry) : std::next(entry);
  }
}

void IpcExportCache::make_room(std::size_t bytes) {
  while (!exports_.empty()) {
    const auto stalest = std::ranges::min_element(
        exports_, {}, [](const Table::value_type& entry) { return entry.second.last_use; });
    const bool idle = base::now() - stalest->second.last_use > grace_period;
    if (exports_.size() < most_exports && !(idle && exported_bytes_ + bytes > cache_limit_)) {
      return;
    }
    withdraw(stalest);
  }
}

// An importer that is using the mapping closes it when it has finished.
IpcExportCache::Table::iterator IpcExportCache::withdraw(Table::iterator entry) {
  for (const Peer importer : entry->second.importers) {
    control_.send(importer, CloseHeader{entry->first});
  }
  exported_bytes_ -= entry->second.key.bytes;
  return exports_.erase(entry);
}

void IpcExportCache::on_opened(const OpenedHeader& header, btl::Packet& packet) {
  const auto entry = exports_.find(header.buffer_id);
  if (entry == exports_.end()) {
    control_.send(packet.source, CloseHeader{header.buffer_id});
  } else {
    entry->second.importers.push_back(packet.source);
  }
}

}  // namespace weft::btl_cuda_ipc
