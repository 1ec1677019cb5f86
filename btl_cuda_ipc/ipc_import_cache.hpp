// The peers' allocations that we have mapped, kept until their exporters say otherwise.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>

#include "base/immovable.hpp"
#include "btl/device_ipc.hpp"
#include "btl_cuda_ipc/control_channel.hpp"
#include "btl_cuda_ipc/ipc_key.hpp"

namespace weft::btl_cuda_ipc {

class IpcImportCache : base::Immovable {
 public:
  explicit IpcImportCache(const ControlChannel& control);

  // Null if the GPUs have no peer access, or the handle does not open.
  btl::IpcMapping attach(Peer exporter, const IpcKey& key, gpu::Context& context);

  // An IpcMapping that is in use stays valid.
  void forget(Peer exporter) { imports_.erase(exporter); }

 private:
  class Import;

  // By buffer id, since addresses and even handles are reused. Each context maps for itself.
  using Table = std::multimap<std::uint64_t, std::shared_ptr<Import>>;

  // What the driver has open of an exporter's memory. A mapping outlasts its place in the table
  // while an IpcMapping uses it, and after that while a PendingStreamWait exists.
  struct OpenMapping {
    IpcKey key;
    bool is_closing = false;
  };
  using OpenMappings = std::list<OpenMapping>;

  std::shared_ptr<Import> find_or_add(Peer exporter, const IpcKey& key, gpu::Context& context);
  void on_close(const CloseHeader& header, btl::Packet& packet);

  ControlChannel control_;
  std::map<Peer, Table> imports_;
  std::map<Peer, std::shared_ptr<OpenMappings>> open_mappings_;
};

}  // namespace weft::btl_cuda_ipc
