// The rendezvous for host memory: CMA copies straight from the sender's buffer to the receiver's.
//
// The sender says where the payload lies (shm_rts). The receiver starts to read it and, if it is
// large, asks the sender to write chunks too (shm_cooperate). It ends with shm_release.
#pragma once

#include <vector>

#include "base/async/completion.hpp"
#include "base/async/scheduler.hpp"
#include "base/immovable.hpp"
#include "btl/packet.hpp"
#include "btl_shm/connection.hpp"
#include "btl_shm/segment.hpp"

namespace weft::btl_shm {

class SingleCopy : base::Immovable {
 public:
  SingleCopy(base::Scheduler& scheduler, btl::Dispatcher& dispatcher, Connections& connections,
             SegmentHeader& own_segment_header, std::size_t split_limit);

  bool works_with(btl::Peer peer);

  // Only for a peer that it works with.
  void send_rts(btl::Peer peer, btl::Header header, base::Bytes payload,
                base::Completion& released);

 private:
  class CmaPayload;
  class CopyLease;

  void on_rts(const btl::Packet& packet);
  void on_cooperate(const btl::Packet& packet);
  void on_release(const btl::Packet& packet);

  base::Scheduler& scheduler_;
  const btl::Dispatcher& dispatcher_;
  Connections& connections_;
  SegmentHeader& own_segment_header_;
  std::size_t split_limit_;
  std::vector<CooperativeCopy*> free_copies_;
};

}  // namespace weft::btl_shm
