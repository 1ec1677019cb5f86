// The peers' memory that we have mapped, kept until its exporters say otherwise.
#pragma once

#include <cstdint>
#include <future>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "btl/device_ipc.hpp"
#include "btl_cuda_ipc/control_channel.hpp"
#include "btl_cuda_ipc/ipc_key.hpp"
#include "gpu/sweeper.hpp"

namespace weft::btl_cuda_ipc {

class IpcImportCache final : gpu::Sweeper::Client {
 public:
  explicit IpcImportCache(const ControlChannel& control);

  // Null if the GPUs have no peer access, or the handle does not open.
  btl::IpcMapping attach(Peer exporter, const IpcKey& key, gpu::Context& context);

  // An IpcMapping that is in use stays valid.
  void forget(Peer exporter) { exporters_.erase(exporter); }

 private:
  struct Import;

  // The driver's mapping, which is closed when the last pointer to this ends.
  using Opening = std::shared_future<btl::IpcMapping>;

  // While a legacy mapping is open, the driver answers a reused handle with the old memory. A
  // mapping outlasts its Import until the context is idle, so these records follow the Openings.
  struct LegacyRecord {
    bool is_open() const;

    std::uint64_t id;
    LegacyHandle legacy;
    std::map<const gpu::Context*, std::weak_ptr<Opening>> openings;
  };

  struct Exporter {
    // By the key's id. Each context maps for itself.
    std::multimap<std::uint64_t, std::shared_ptr<Import>> kept;

    // By start, and the starts by handle. No two records overlap or have the same handle.
    std::map<std::uint64_t, LegacyRecord> records;
    std::map<gpu::cu::IpcHandle, std::uint64_t> starts;
  };

  std::shared_ptr<Import> find_or_add(Peer peer, const IpcKey& key, gpu::Context& context);
  void start_opening(Exporter& exporter, const IpcKey& key, Import& import);
  void take_outcome(const IpcKey& key, Import& import);
  static LegacyRecord* record_for(Exporter& exporter, const IpcKey& key, gpu::Context& context);
  static LegacyRecord* find_clash(Exporter& exporter, const LegacyHandle& legacy);

  bool sweep() override;
  void on_close(const CloseHeader& header, btl::Packet& packet);

  ControlChannel control_;
  std::map<Peer, Exporter> exporters_;

  // The hidden GPUs whose handles of one kind have failed to open.
  std::set<std::pair<gpu::cu::Uuid, gpu::HandleKind>> unreachable_;
};

}  // namespace weft::btl_cuda_ipc
