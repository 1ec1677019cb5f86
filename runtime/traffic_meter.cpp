#include "runtime/traffic_meter.hpp"

#include <memory>
#include <utility>

#include "diag/profile/counters.hpp"

namespace weft::runtime {
namespace {

class MeteredPayload final : public btl::RemotePayload {
 public:
  MeteredPayload(std::unique_ptr<btl::RemotePayload> remote_payload, profile::Path path)
      : remote_payload_{std::move(remote_payload)}, packet_path_{path} {}

  base::Task<bool> get(datatype::Buffer destination) override {
    const profile::TransferTimer timed{path()};
    const bool copied = co_await remote_payload_->get(destination);
    if (copied) {
      profile::TransferTimer{path()}.arrived(destination.bytes);
    }
    co_return copied;
  }

  bool releases_in_order() const override { return remote_payload_->releases_in_order(); }

 private:
  // A remote payload may change its path until its get has ended.
  profile::Path path() const { return remote_payload_->own_path().value_or(packet_path_); }

  std::unique_ptr<btl::RemotePayload> remote_payload_;
  profile::Path packet_path_;
};

// An empty message counts too. The payload of an shm_rts is only the header of another packet.
bool brings_data(btl::PacketKind kind, const btl::Packet& packet) {
  return kind == btl::PacketKind::eager ||
         (kind != btl::PacketKind::shm_rts && !packet.payload.empty());
}

}  // namespace

btl::Dispatcher::Tap traffic_meter(std::function<profile::Path(boot::Peer)> path_from) {
  return [path_from = std::move(path_from)](btl::PacketKind kind, btl::Packet& packet,
                                            const btl::Dispatcher::Handler& handle) {
    const profile::Path path = path_from(packet.source);
    profile::note_waiting_for(boot::index_of(packet.source));
    if (packet.remote_payload) {
      packet.remote_payload =
          std::make_unique<MeteredPayload>(std::move(packet.remote_payload), path);
    }
    if (!brings_data(kind, packet)) {
      handle(packet);
      return;
    }
    profile::TransferTimer transfer_timer{path};
    transfer_timer.arrived(packet.payload.size());
    handle(packet);
  };
}

}  // namespace weft::runtime
