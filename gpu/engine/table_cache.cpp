#include "gpu/engine/table_cache.hpp"

#include <utility>

#include "base/async/scheduler.hpp"
#include "base/bytes.hpp"
#include "gpu/context.hpp"

namespace weft::gpu {
namespace {

// Past this, the tables that have not been used for a while go. Those in steady use stay, or a
// large datatype would be uploaded again for every chunk of a message.
constexpr std::size_t table_limit = 24 * base::mebibyte;
constexpr base::Nanoseconds table_idle_time = base::second;

constexpr std::size_t bytes_between_evictions = base::mebibyte;

}  // namespace

base::Task<TableCache::Table> TableCache::find(std::shared_ptr<const void> owner,
                                               std::function<std::vector<std::byte>()> make) {
  if (bytes_added_ >= bytes_between_evictions) {
    evict();
  }
  std::shared_ptr<Entry>& place = entries_[owner.get()];
  const bool is_new = !place || place->owner.expired() || place->error;
  if (is_new) {
    place = std::make_shared<Entry>(Entry{.owner = owner});
  }
  const std::shared_ptr<Entry> entry = place;
  entry->last_use = base::now();
  if (is_new) {
    try {
      co_await upload(*entry, make);
    } catch (...) {
      entry->error = std::current_exception();
    }
    entry->is_uploading = false;
  }
  co_await base::until([&] { return !entry->is_uploading; });
  if (entry->error) {
    std::rethrow_exception(entry->error);
  }
  co_return Table{entry, entry->memory.get()};
}

// If the GPU is too full to hold the table, kernels read it across the bus.
base::Task<> TableCache::upload(Entry& entry, const std::function<std::vector<std::byte>()>& make) {
  const std::vector<std::byte> contents = make();
  entry.bytes = BlockCache::capacity_for(contents.size());
  bytes_added_ += entry.bytes;
  entry.memory = context_.pinned_block(contents.size());
  base::copy_bytes(entry.memory.get(), contents);
  if (Block on_device = context_.device_block(contents.size())) {
    Stream& stream = context_.stream(StreamKind::from_host);
    stream.upload(on_device.get(), entry.memory.get(), contents.size());
    co_await stream.finish();
    entry.memory = std::move(on_device);
  }
}

void TableCache::evict() {
  bytes_added_ = 0;
  std::erase_if(entries_, [](const auto& entry) { return entry.second->owner.expired(); });
  std::size_t total = 0;
  for (const auto& [owner, entry] : entries_) {
    total += entry->bytes;
  }
  if (total > table_limit) {
    const base::Nanoseconds stale = base::now() - table_idle_time;
    std::erase_if(entries_, [stale](const auto& entry) { return entry.second->last_use < stale; });
  }
}

}  // namespace weft::gpu
