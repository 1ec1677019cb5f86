#include "support/cluster/memory_transport.hpp"

#include <algorithm>
#include <memory>

#include "base/async/scheduler.hpp"
#include "base/error.hpp"

namespace weft::test {
namespace {

void require(bool condition, const char* violation) {
  if (!condition) {
    base::fail(MPI_ERR_INTERN, "a transport's contract was broken: {}", violation);
  }
}

}  // namespace

MemoryNetwork::MemoryNetwork(int ranks, NetworkFaults faults, std::uint64_t seed)
    : faults_{faults}, random_{seed}, ports_(static_cast<std::size_t>(ranks)) {}

MemoryNetwork::~MemoryNetwork() {
  drop_everything();
}

Traffic MemoryNetwork::traffic_of(btl::Peer peer) const {
  const Port& from = ports_.at(index_of(peer));
  Traffic traffic = from.sent;
  traffic.peers = from.last_arrival_at.size();
  return traffic;
}

void MemoryNetwork::reset_traffic() {
  for (Port& from : ports_) {
    from.sent = {};
    from.last_arrival_at.clear();
  }
}

void MemoryNetwork::drop_everything() {
  // Destroying a remote payload sends a release to another port.
  for (Port& each : ports_) {
    each.packets.clear();
  }
  for (Port& each : ports_) {
    each.releases.clear();
  }
  in_flight_ = 0;
}

class MemoryTransport::MemoryPayload final : public btl::RemotePayload {
 public:
  MemoryPayload(MemoryNetwork& network, btl::Peer sender, base::Bytes payload,
                base::Completion& released)
      : network_{network}, sender_{network.port(sender)}, payload_{payload}, released_{released} {}

  ~MemoryPayload() override {
    sender_.releases.emplace(network_.some_later_round(), &released_);
    ++network_.in_flight_;
  }

  base::Task<bool> get(datatype::Buffer destination) override {
    require(destination.bytes != 0 && destination.bytes <= payload_.size(), "a get's size");
    if (!destination.is_host_span() || network_.chance(network_.faults_.get_refused)) {
      co_return false;
    }
    // Reading late shows up a sender that has reused its buffer too soon.
    const std::uint64_t due = network_.some_later_round() - 1;
    co_await base::until([&] { return network_.round() >= due; });
    base::copy_bytes(destination.address, payload_.first(destination.bytes));
    sender_.sent.bytes += destination.bytes;
    co_return true;
  }

 private:
  MemoryNetwork& network_;
  MemoryNetwork::Port& sender_;
  base::Bytes payload_;
  base::Completion& released_;
};

bool MemoryTransport::try_send(btl::Peer peer, btl::Header header, base::Bytes payload) {
  require(payload.size() <= max_payload_bytes(), "a payload is too long");
  if (network_.chance(network_.faults_.no_room)) {
    return false;
  }
  post(peer, btl::StoredPacket{header, payload});
  return true;
}

void MemoryTransport::send(btl::Peer peer, btl::Header header) {
  post(peer, btl::StoredPacket{header});
}

bool MemoryTransport::send_rts(btl::Peer peer, btl::Header header, const datatype::Buffer& payload,
                               btl::AllowedMemory /*allowed_memory*/, base::Completion& released) {
  require(payload.bytes != 0 && header.bytes.size() <= 64, "an RTS's size");
  if (!payload.is_host_span() || network_.chance(network_.faults_.rts_declined)) {
    return false;
  }
  auto remote_payload = std::make_unique<MemoryPayload>(network_, self_, payload.span(), released);
  post(peer, btl::StoredPacket{header, {}, std::move(remote_payload)});
  return true;
}

void MemoryTransport::post(btl::Peer peer, btl::StoredPacket packet) {
  const btl::Header header = packet.header();
  require(header.bytes.size() <= btl::max_header_bytes, "a header is too long");

  MemoryNetwork::Port& from = network_.port(self_);
  if (header.kind == btl::PacketKind::eager || header.kind == btl::PacketKind::rts) {
    ++from.sent.messages;
    from.sent.last_destination = peer;
  }
  ++from.sent.packets;
  from.sent.bytes += packet.payload().size();

  network_.port(peer).last_arrival_at.try_emplace(self_);  // A connection has two ends.
  std::uint64_t& arrival = from.last_arrival_at[peer];
  arrival = std::max(arrival, network_.some_later_round());
  network_.port(peer).packets.emplace(arrival, std::pair{self_, std::move(packet)});
  ++network_.in_flight_;
}

int MemoryTransport::progress() {
  MemoryNetwork::Port& port = network_.port(self_);
  const auto has_arrival = [&](const auto& queue) {
    return !queue.empty() && queue.begin()->first <= network_.round();
  };
  int events = 0;
  for (; has_arrival(port.packets); ++events) {
    auto arrival = port.packets.extract(port.packets.begin());
    --network_.in_flight_;
    auto& [source, packet] = arrival.mapped();
    packet.deliver(dispatcher_, source);
  }
  for (; has_arrival(port.releases); ++events) {
    --network_.in_flight_;
    port.releases.extract(port.releases.begin()).mapped()->finish();
  }
  return events;
}

}  // namespace weft::test
