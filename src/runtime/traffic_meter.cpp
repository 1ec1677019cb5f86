#include "runtime/traffic_meter.hpp"

#include <memory>
#include <utility>

#include "profile/counters.hpp"

namespace weft::runtime {
namespace {

class MeteredOffer final : public btl::Offer {
 public:
  MeteredOffer(std::unique_ptr<btl::Offer> offer, profile::Path path)
      : offer_{std::move(offer)}, packet_path_{path} {}

  base::Task<bool> fetch(datatype::Buffer destination) override {
    const profile::Passage timed{path()};
    const bool fetched = co_await offer_->fetch(destination);
    if (fetched) {
      profile::Passage{path()}.arrived(destination.bytes);
    }
    co_return fetched;
  }

 private:
  // An offer may change its path until it has been fetched.
  profile::Path path() const { return offer_->own_path().value_or(packet_path_); }

  std::unique_ptr<btl::Offer> offer_;
  profile::Path packet_path_;
};

// An empty message counts too. The payload of an shm_offer is only the header of another packet.
bool brings_data(btl::PacketKind kind, const btl::Packet& packet) {
  return kind == btl::PacketKind::eager ||
         (kind != btl::PacketKind::shm_offer && !packet.payload.empty());
}

}  // namespace

btl::Dispatcher::Tap traffic_meter(std::function<profile::Path(boot::Peer)> path_from) {
  return [path_from = std::move(path_from)](btl::PacketKind kind, btl::Packet& packet,
                                            const btl::Dispatcher::Handler& handle) {
    const profile::Path path = path_from(packet.source);
    profile::note_waiting_for(boot::index_of(packet.source));
    if (packet.offer) {
      packet.offer = std::make_unique<MeteredOffer>(std::move(packet.offer), path);
    }
    if (!brings_data(kind, packet)) {
      handle(packet);
      return;
    }
    profile::Passage passage{path};
    passage.arrived(packet.payload.size());
    handle(packet);
  };
}

}  // namespace weft::runtime
