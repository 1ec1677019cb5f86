#include "btl_cuda_ipc/imports.hpp"

#include "base/retry.hpp"
#include "base/slow_path.hpp"
#include "gpu/context.hpp"
#include "gpu/driver.hpp"

namespace weft::btl_cuda_ipc {

class Imports::Import : base::Immovable {
 public:
  Import(const IpcKey& key, gpu::Context& context) : key_{key}, context_{context} {}

  ~Import() {
    if (start_ != nullptr) {
      context_.clean_up([&] { context_.driver().ipc_close_handle(start_); });
    }
  }

  // Null while the allocation cannot be mapped.
  std::byte* open() {
    if (start_ == nullptr && retry_.is_due() && context_.can_reach(key_.gpu)) {
      const gpu::Scope scope{context_};
      const gpu::cu::Result result = context_.driver().ipc_open_handle.attempt(
          &start_, key_.handle, gpu::cu::ipc_lazy_enable_peer_access);
      if (result != gpu::cu::Result::success) {
        start_ = nullptr;
        base::announce(base::SlowPath::failed_ipc,
                       "GPU messages within the node take extra copies, because "
                       "cuIpcOpenMemHandle fails with {}",
                       context_.driver().name_of(result));
      }
    }
    return static_cast<std::byte*>(start_);
  }

  bool belongs_to(const gpu::Context& context) const { return &context == &context_; }

  // Whether the exporter must have freed this allocation to have made that one.
  bool is_replaced_by(const IpcKey& other) const {
    const bool overlap =
        other.start < key_.start + key_.bytes && key_.start < other.start + other.bytes;
    return other.buffer_id != key_.buffer_id && (overlap || other.handle == key_.handle);
  }

 private:
  IpcKey key_;
  gpu::Context& context_;
  base::Retry retry_;
  void* start_ = nullptr;
};

Imports::Imports(const Carrier& carrier) : carrier_{carrier} {
  carrier_.dispatcher.on(*this, &Imports::on_close);
}

btl::Attachment Imports::attach(Peer exporter, const IpcKey& key, gpu::Context& context) {
  const std::shared_ptr<Import> import = find_or_add(exporter, key, context);
  std::byte* start = import->open();
  if (start == nullptr) {
    return nullptr;
  }
  return {import, start + key.offset};
}

std::shared_ptr<Imports::Import> Imports::find_or_add(Peer exporter, const IpcKey& key,
                                                      gpu::Context& context) {
  Table& table = imports_[exporter];
  const auto [first, last] = table.equal_range(key.buffer_id);
  for (auto entry = first; entry != last; ++entry) {
    if (entry->second->belongs_to(context)) {
      return entry->second;
    }
  }

  // A key can get here before the order to close its predecessor. While that is open, the driver
  // would answer a reused handle with the old memory.
  std::erase_if(table, [&](const auto& entry) { return entry.second->is_replaced_by(key); });

  auto import = std::make_shared<Import>(key, context);
  if (key.may_stay_open) {
    table.emplace(key.buffer_id, import);
    carrier_.send(exporter, OpenedHeader{key.buffer_id});
  }
  return import;
}

void Imports::on_close(const CloseHeader& header, btl::Packet& packet) {
  imports_[packet.source].erase(header.buffer_id);
}

}  // namespace weft::btl_cuda_ipc
