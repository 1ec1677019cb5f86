#include "btl_shm/receive_rings.hpp"

#include <algorithm>

namespace weft::btl_shm {

ReceiveRings::ReceiveRings(base::DescriptorServer& server, std::size_t rings,
                           boot::PeerTable& peer_table, const btl::Dispatcher& dispatcher)
    : peer_table_{peer_table},
      dispatcher_{dispatcher},
      rings_{rings},
      segment_{server, ring_offset(rings)},
      segment_header_{segment_.map(0, segment_header_bytes())} {
  segment_.reserve(0, segment_header_bytes());
}

int ReceiveRings::deliver() {
  if (segment_header().rings_claimed.load(std::memory_order_relaxed) != readers_.size())
      [[unlikely]] {
    adopt_claimed_rings();
  }
  int packets = 0;
  for (RingReader& reader : readers_) {
    if (reader.has_packet()) {
      packets += reader.deliver(peer_table_, dispatcher_);
    }
  }
  return packets;
}

[[gnu::noinline]] void ReceiveRings::adopt_claimed_rings() {
  // The writers that found no ring left have counted too.
  const std::size_t claimed =
      std::min<std::size_t>(segment_header().rings_claimed.load(std::memory_order_relaxed), rings_);
  while (readers_.size() < claimed) {
    readers_.push_back(reader_of(readers_.size()));
  }
}

RingReader ReceiveRings::reader_of(std::size_t ring) {
  // We poll the first page, perhaps before the writer has reserved the ring.
  segment_.reserve(ring_offset(ring), base::page_bytes());
  return RingReader{segment_.map(ring_offset(ring), largest_ring_bytes())};
}

std::vector<btl::Peer> ReceiveRings::recycle_rings(const std::function<bool(btl::Peer)>& has_died) {
  std::vector<btl::Peer> ended;
  auto& entries = segment_header().recycled;
  for (std::size_t ring = 0; ring < readers_.size(); ++ring) {
    const RingReader& reader = readers_[ring];
    const bool has_ended = reader.is_closed() || (reader.is_drained() && has_died(reader.writer()));
    if (!has_ended || !reader.is_drained()) {
      continue;
    }
    auto* const entry = std::ranges::find_if(entries, [](const auto& each) { return each == 0; });
    if (entry == entries.end() || !readers_[ring].wipe()) {
      break;
    }
    ended.push_back(readers_[ring].writer());
    readers_[ring] = reader_of(ring);
    segment_header().has_recycled.store(true, std::memory_order_relaxed);
    entry->store(static_cast<std::uint32_t>(ring + 1), std::memory_order_release);
  }
  return ended;
}

std::optional<int> ReceiveRings::arm_doorbell() {
  // Each arming lets one writer ring once, so at most one datagram is left from the last.
  doorbell_.take_one_ring();

  // Writers have no fence to match this ordering, so one that is writing just now may not ring.
  segment_header().doorbell_armed.exchange(true);
  adopt_claimed_rings();
  if (std::ranges::any_of(readers_, &RingReader::has_packet)) {
    segment_header().doorbell_armed.store(false, std::memory_order_relaxed);
    return std::nullopt;
  }
  return doorbell_.descriptor();
}

}  // namespace weft::btl_shm
