// Which processes of other jobs this one is connected to, and when it may leave them.
//
// Two such processes are connected while either has a communicator that contains the other. A
// process that loses its last sends a disconnect message, behind all its other packets. It ends
// only after it has received every peer's disconnect message, so no process ever needs one that has
// exited. MPI_Comm_free disconnects too, but only MPI_Comm_disconnect waits for the peers.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/async/external_wait.hpp"
#include "base/immovable.hpp"
#include "boot/peer_table.hpp"
#include "btl/packet.hpp"

namespace weft::boot {
class JobMonitor;
}

namespace weft::runtime {

class Engine;

class ConnectedJobs : base::Immovable {
 public:
  // A communicator's reference to the members of its groups that belong to other jobs.
  class ConnectionRef : base::Immovable {
   public:
    ConnectionRef(ConnectedJobs& all, std::span<const boot::Peer> local,
                  std::span<const boot::Peer> remote);
    ~ConnectionRef();

   private:
    ConnectedJobs& all_;
    std::vector<boot::Peer> peers_;
  };

  ConnectedJobs(Engine& engine, btl::Dispatcher& dispatcher);
  ~ConnectedJobs();

  // Each of the peers makes the same call with this process, and a ConnectionRef follows at once.
  void connect(std::span<const boot::Peer> peers);

  // Has the engine choose between spinning and yielding, given the connected processes.
  void choose_how_to_wait();

  // Keeps the monitor of a connected peer until the two have disconnected.
  void add_monitor(boot::Peer peer, std::unique_ptr<boot::JobMonitor> monitor);

  // Whether exactly one communicator has each of the peers.
  bool is_last_reference_to(std::span<const boot::Peer> peers) const;

  // Sends disconnect messages before that communicator is destroyed, and waits for the peers'.
  void disconnect_from(std::span<const boot::Peer> peers);

  // Sends every disconnect message that is still owed, whatever communicators are left.
  void disconnect_all();

  // Whether every disconnect message has been sent and received.
  bool empty() const { return connected_.empty(); }

  // Records that a transport has lost a peer. Returns whether that peer was free to exit.
  bool accept_loss_of(boot::Peer peer);

 private:
  // Two processes may disconnect and connect again, so the message says which connection it ends.
  struct DisconnectHeader {
    static constexpr auto kind = btl::PacketKind::disconnect;
    std::uint64_t generation;
  };

  struct PeerState {
    std::uint64_t generation = 0;
    std::uint64_t disconnect_sent = 0;
    std::uint64_t disconnect_received = 0;
    int references = 0;
  };

  void send_disconnect(boot::Peer peer);
  void on_disconnect(const DisconnectHeader& header, btl::Packet& packet);
  void finish_disconnect_if_mutual(boot::Peer peer);

  Engine& engine_;
  std::map<boot::Peer, PeerState> peer_states_;
  std::map<boot::Peer, std::vector<std::unique_ptr<boot::JobMonitor>>> connected_;
  std::optional<base::ExternalWait> external_wait_;  // A connected job could end any wait.
};

}  // namespace weft::runtime
