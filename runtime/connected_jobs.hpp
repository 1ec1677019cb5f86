// Which processes of other jobs this one is connected to, and when it may leave them.
//
// Two such processes are connected while either has a communicator with the other in it. When one
// loses its last, it sends a farewell, behind all its other packets. A process ends only after it
// has heard every farewell, so nobody ever needs a process that has gone. Only
// MPI_Comm_disconnect waits before then, but MPI_Comm_free parts two jobs too.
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
  // A communicator's claim on the members of its groups that belong to other jobs.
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

  // Each of the peers makes the same call with this process, and a Hold follows at once.
  void connect(std::span<const boot::Peer> peers);

  // Has the engine choose between spinning and yielding, given the connected processes.
  void choose_how_to_wait();

  // Keeps a tie to a peer that is held, until the two have parted.
  void add_monitor(boot::Peer peer, std::unique_ptr<boot::JobMonitor> monitor);

  // Whether exactly one communicator has each of the peers.
  bool is_last_reference_to(std::span<const boot::Peer> peers) const;

  // Says farewell before that communicator is destroyed, and waits for theirs.
  void disconnect_from(std::span<const boot::Peer> peers);

  // Says farewell to all who have not had one, whatever communicators are left.
  void disconnect_all();

  // Whether every farewell has been said and heard.
  bool empty() const { return connected_.empty(); }

  // Takes note that a transport has lost a peer. Returns whether that peer was free to go.
  bool accept_loss_of(boot::Peer peer);

 private:
  // The two may part and meet again, so a farewell says which meeting it ends.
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
  std::optional<base::ExternalWait>
      external_wait_;  // While any is connected, it could end our waits.
};

}  // namespace weft::runtime
