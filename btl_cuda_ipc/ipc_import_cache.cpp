#include "btl_cuda_ipc/ipc_import_cache.hpp"

#include <algorithm>
#include <iterator>

#include "base/error.hpp"
#include "base/immovable.hpp"
#include "base/os/thread.hpp"
#include "base/rate_limiter.hpp"
#include "base/slow_path.hpp"
#include "btl_cuda_ipc/ipc_handle.hpp"
#include "gpu/context.hpp"
#include "gpu/driver_thread.hpp"
#include "gpu/pending_stream_wait.hpp"

namespace weft::btl_cuda_ipc {

// One context's use of exported memory. The cache and each IpcMapping share it.
struct IpcImportCache::Import : base::Immovable {
  Import(gpu::Context& importer, gpu::HandleKind handle_kind)
      : context{importer}, kind{handle_kind} {}

  // Only a legacy close waits for kernels, but any call may block beside a PendingStreamWait. A
  // pool's close uses the context, which the program may be resetting unless this thread is its
  // own.
  ~Import() {
    const bool must_defer = kind == gpu::HandleKind::legacy || gpu::PendingStreamWait::exists() ||
                            (kind == gpu::HandleKind::pool && base::is_library_thread());
    if (opening.use_count() == 1 && must_defer) {
      context.defer_free([last_owner = std::move(opening)] { last_owner->wait(); });
    }
  }

  gpu::Context& context;
  gpu::HandleKind kind;
  std::shared_ptr<Opening> opening;
  std::byte* start = nullptr;
  base::RateLimiter retry_limiter;
};

bool IpcImportCache::LegacyRecord::is_open() const {
  return std::ranges::any_of(openings, [](const auto& entry) { return !entry.second.expired(); });
}

IpcImportCache::IpcImportCache(const ControlChannel& control) : control_{control} {
  control_.dispatcher.on(*this, &IpcImportCache::on_close);
}

btl::IpcMapping IpcImportCache::attach(Peer exporter, const IpcKey& key, gpu::Context& context) {
  if (unreachable_.contains({key.gpu, key.kind})) {
    return nullptr;
  }
  const std::shared_ptr<Import> import = find_or_add(exporter, key, context);
  if (!import->opening) {
    start_opening(exporters_[exporter], key, *import);
  }
  if (import->start == nullptr && import->opening && gpu::is_ready(*import->opening)) {
    take_outcome(key, *import);
  }
  if (import->start == nullptr) {
    return nullptr;
  }
  return {import, import->start + key.offset};
}

std::shared_ptr<IpcImportCache::Import> IpcImportCache::find_or_add(Peer peer, const IpcKey& key,
                                                                    gpu::Context& context) {
  Exporter& exporter = exporters_[peer];
  const auto [first, last] = exporter.kept.equal_range(key.id);
  for (auto entry = first; entry != last; ++entry) {
    if (&entry->second->context == &context) {
      return entry->second;
    }
  }
  auto import = std::make_shared<Import>(context, key.kind);
  if (key.may_stay_open) {
    exporter.kept.emplace(key.id, import);
    control_.send(peer, OpenedHeader{key.id, context.uuid()});
  }
  context.sweeper().add(*this);
  return import;
}

void IpcImportCache::start_opening(Exporter& exporter, const IpcKey& key, Import& import) {
  gpu::Context& context = import.context;
  LegacyRecord* record = nullptr;
  if (key.kind == gpu::HandleKind::legacy) {
    record = record_for(exporter, key, context);
    if (record == nullptr) {
      return;
    }
    import.opening = record->openings[&context].lock();
  }
  if (import.opening || !import.retry_limiter.is_due() || !context.can_reach(key.gpu)) {
    return;
  }
  import.opening = std::make_shared<Opening>(
      context.driver_thread().submit([key, &context] { return open_handle(key, context); }));
  if (record != nullptr) {
    record->openings[&context] = import.opening;
  }
}

void IpcImportCache::take_outcome(const IpcKey& key, Import& import) {
  try {
    import.start = import.opening->get().get();
  } catch (const base::Error& error) {
    if (error.code() == MPI_ERR_NO_MEM || import.context.sees(key.gpu)) {
      base::announce(base::SlowPath::failed_ipc,
                     "GPU messages within the node take extra copies, because {}", error.what());
    } else {
      unreachable_.emplace(key.gpu, key.kind);
      base::announce(base::SlowPath::hidden_gpu,
                     "GPU messages within the node take extra copies, because the other rank's "
                     "GPU is hidden from this one, and {}",
                     error.what());
    }
  }
  if (import.start == nullptr) {
    import.opening.reset();
  }
}

// Null while a mapping is in the way that the exporter must have freed to have made this key. A key
// can arrive before the order to close its predecessor.
IpcImportCache::LegacyRecord* IpcImportCache::record_for(Exporter& exporter, const IpcKey& key,
                                                         gpu::Context& context) {
  const LegacyHandle& legacy = key.handle.legacy;
  while (LegacyRecord* old = find_clash(exporter, legacy)) {
    if (old->id != key.id) {
      exporter.kept.erase(old->id);
      context.run_deferred_frees();
    }
    if (old->is_open() && old->id == key.id) {
      return old;
    }
    if (old->is_open()) {
      if (gpu::PendingStreamWait::exists()) {
        base::announce(base::SlowPath::parked_stream,
                       "GPU messages within the node take extra copies, because an old mapping "
                       "cannot be closed while a stream may be waiting in an enqueued call");
      }
      return nullptr;
    }
    exporter.records.erase(exporter.starts.extract(old->legacy.handle).mapped());
  }
  exporter.starts.emplace(legacy.handle, legacy.start);
  return &exporter.records.emplace(legacy.start, LegacyRecord{key.id, legacy}).first->second;
}

IpcImportCache::LegacyRecord* IpcImportCache::find_clash(Exporter& exporter,
                                                         const LegacyHandle& legacy) {
  if (const auto same = exporter.starts.find(legacy.handle); same != exporter.starts.end()) {
    return &exporter.records.at(same->second);
  }
  const auto after = exporter.records.lower_bound(legacy.start + legacy.bytes);
  if (after == exporter.records.begin()) {
    return nullptr;
  }
  LegacyRecord& before = std::prev(after)->second;
  return before.legacy.start + before.legacy.bytes > legacy.start ? &before : nullptr;
}

// While there are sweeps, every MPI call and the progress thread receive the orders to close.
bool IpcImportCache::sweep() {
  bool has_mappings = false;
  for (auto& [peer, exporter] : exporters_) {
    for (auto next = exporter.records.begin();
         exporter.records.size() > 2 * exporter.kept.size() && next != exporter.records.end();) {
      const auto record = next++;
      if (!record->second.is_open()) {
        exporter.starts.erase(record->second.legacy.handle);
        exporter.records.erase(record);
      }
    }
    has_mappings = has_mappings || !exporter.kept.empty();
  }
  return has_mappings;
}

void IpcImportCache::on_close(const CloseHeader& header, btl::Packet& packet) {
  exporters_[packet.source].kept.erase(header.id);
}

}  // namespace weft::btl_cuda_ipc
