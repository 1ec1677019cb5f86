// Decides in MPI_Finalize whether the ranks keep their engines. All do if any has a session open,
// since that session may yet talk to one that another rank starts later.
//
// A rank that wants its engine floods a binary tree of the ranks, and enters the launcher's barrier
// only when its packets are acknowledged. So a job without sessions sends nothing.
#pragma once

#include <optional>

#include "base/immovable.hpp"
#include "boot/peer_table.hpp"
#include "btl/packet.hpp"

namespace weft::runtime {

class Engine;

class EngineVote : base::Immovable {
 public:
  EngineVote(Engine& engine, btl::Dispatcher& dispatcher);

  // Collective over the job, and once for an engine. Returns whether any rank passed true.
  bool decide(bool keep);

 private:
  struct KeepHeader;
  struct AckHeader;

  void flood();
  void acknowledge_if_flooded();
  void on_keep(const KeepHeader& header, btl::Packet& packet);
  void on_ack(const AckHeader& header, btl::Packet& packet);

  Engine& engine_;
  bool is_kept_ = false;
  std::optional<boot::Peer> flood_parent_;  // Acknowledged once all our packets have been.
  int pending_acks_ = 0;
};

}  // namespace weft::runtime
