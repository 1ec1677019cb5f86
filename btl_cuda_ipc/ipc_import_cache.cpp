#include "btl_cuda_ipc/ipc_import_cache.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include "base/rate_limiter.hpp"
#include "base/slow_path.hpp"
#include "gpu/context.hpp"
#include "gpu/cuda/driver.hpp"
#include "gpu/driver_thread.hpp"
#include "gpu/pending_stream_wait.hpp"

namespace weft::btl_cuda_ipc {
namespace {

// For two keys of one exporter.
bool clash(const IpcKey& one, const IpcKey& other) {
  const bool overlap = other.start < one.start + one.bytes && one.start < other.start + other.bytes;
  return overlap || other.handle == one.handle;
}

}  // namespace

class IpcImportCache::Import : base::Immovable {
 public:
  Import(const IpcKey& key, gpu::Context& context, std::shared_ptr<OpenMappings> open_mappings)
      : key_{key}, context_{context}, open_mappings_{std::move(open_mappings)} {}

  ~Import() {
    if (!opening_.valid()) {
      return;
    }
    entry_->is_closing = true;
    gpu::PendingStreamWait::defer_free(
        [&context = context_, opening = opening_, open_mappings = open_mappings_, entry = entry_] {
          context.clean_up([&] {
            if (opening.get().result == gpu::cu::Result::success) {
              context.driver().ipc_close_handle(opening.get().start);
            }
          });
          open_mappings->erase(entry);
        });
  }

  // Null while the allocation cannot be mapped.
  std::byte* open() {
    if (!opening_.valid()) {
      try_to_open();
    }
    if (start_ == nullptr && opening_.valid() && gpu::is_ready(opening_)) {
      take_outcome();
    }
    return start_;
  }

  bool belongs_to(const gpu::Context& context) const { return &context == &context_; }

  // Whether the exporter must have freed this allocation to have made that one.
  bool is_replaced_by(const IpcKey& other) const {
    return other.buffer_id != key_.buffer_id && clash(key_, other);
  }

 private:
  struct Outcome {
    gpu::cu::Result result{};
    void* start = nullptr;
  };

  void try_to_open() {
    const auto is_in_the_way = [&](const OpenMapping& old) {
      return (old.is_closing || old.key.buffer_id != key_.buffer_id) && clash(old.key, key_);
    };
    if (std::ranges::any_of(*open_mappings_, is_in_the_way)) {
      base::announce(base::SlowPath::parked_stream,
                     "GPU messages within the node take extra copies, because an old mapping is "
                     "still in use, or cannot be closed while a stream may be waiting in an "
                     "enqueued call");
      return;
    }
    if (!retry_limiter_.is_due() || !context_.can_reach(key_.gpu)) {
      return;
    }
    opening_ = context_.driver_thread().submit([&context = context_, handle = key_.handle] {
      const gpu::ContextGuard context_guard{context};
      Outcome outcome;
      outcome.result = context.driver().ipc_open_handle.attempt(
          &outcome.start, handle, gpu::cu::ipc_lazy_enable_peer_access);
      return outcome;
    });
    entry_ = open_mappings_->insert(open_mappings_->end(), {.key = key_});
  }

  void take_outcome() {
    const Outcome outcome = opening_.get();
    if (outcome.result == gpu::cu::Result::success) {
      start_ = static_cast<std::byte*>(outcome.start);
      return;
    }
    opening_ = {};
    open_mappings_->erase(entry_);
    base::announce(base::SlowPath::failed_ipc,
                   "GPU messages within the node take extra copies, because cuIpcOpenMemHandle "
                   "fails with {}",
                   context_.driver().name_of(outcome.result));
  }

  IpcKey key_;
  gpu::Context& context_;
  std::shared_ptr<OpenMappings> open_mappings_;
  std::shared_future<Outcome> opening_;
  OpenMappings::iterator entry_;  // Valid when `opening_` is.
  base::RateLimiter retry_limiter_;
  std::byte* start_ = nullptr;
};

IpcImportCache::IpcImportCache(const ControlChannel& control) : control_{control} {
  control_.dispatcher.on(*this, &IpcImportCache::on_close);
}

btl::IpcMapping IpcImportCache::attach(Peer exporter, const IpcKey& key, gpu::Context& context) {
  const std::shared_ptr<Import> import = find_or_add(exporter, key, context);
  std::byte* start = import->open();
  if (start == nullptr) {
    return nullptr;
  }
  return {import, start + key.offset};
}

std::shared_ptr<IpcImportCache::Import> IpcImportCache::find_or_add(Peer exporter,
                                                                    const IpcKey& key,
                                                                    gpu::Context& context) {
  Table& table = imports_[exporter];
  const auto [first, last] = table.equal_range(key.buffer_id);
  for (auto entry = first; entry != last; ++entry) {
    if (entry->second->belongs_to(context)) {
      return entry->second;
    }
  }

  // A key can arrive before the order to close its predecessor. While the old mapping is open, the
  // driver would answer a reused handle with the old memory.
  std::erase_if(table, [&](const auto& entry) { return entry.second->is_replaced_by(key); });

  std::shared_ptr<OpenMappings>& open_mappings = open_mappings_[exporter];
  if (!open_mappings) {
    open_mappings = std::make_shared<OpenMappings>();
  }
  auto import = std::make_shared<Import>(key, context, open_mappings);
  if (key.may_stay_open) {
    table.emplace(key.buffer_id, import);
    control_.send(exporter, OpenedHeader{key.buffer_id});
  }
  return import;
}

void IpcImportCache::on_close(const CloseHeader& header, btl::Packet& packet) {
  imports_[packet.source].erase(header.buffer_id);
}

}  // namespace weft::btl_cuda_ipc
