// This process's segment, and the reading end of every ring in it.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "base/immovable.hpp"
#include "base/os/descriptor_server.hpp"
#include "base/os/shared_segment.hpp"
#include "btl_shm/ring.hpp"
#include "btl_shm/segment.hpp"

namespace weft::btl_shm {

class ReceiveRings : base::Immovable {
 public:
  ReceiveRings(base::DescriptorServer& server, std::size_t rings, boot::PeerTable& peer_table,
               const btl::Dispatcher& dispatcher);

  ShmAddress shm_address(const base::CmaKey& memory) const {
    return {segment_.key(), rings_, doorbell_.name(), memory};
  }
  SegmentHeader& segment_header() const {
    return *reinterpret_cast<SegmentHeader*>(segment_header_.data());
  }

  // Returns the number of packets.
  int deliver();

  std::optional<int> arm_doorbell();

  // Frees the rings of the writers that have ended for new ones, and returns those writers.
  // `has_died` tells of those that have ended without closing their rings.
  std::vector<btl::Peer> recycle_rings(const std::function<bool(btl::Peer)>& has_died);

 private:
  void adopt_claimed_rings();
  RingReader reader_of(std::size_t ring);

  boot::PeerTable& peer_table_;
  const btl::Dispatcher& dispatcher_;
  std::size_t rings_;
  base::SharedSegment segment_;
  base::Mapping segment_header_;
  std::vector<RingReader> readers_;
  base::Doorbell doorbell_;
};

}  // namespace weft::btl_shm
