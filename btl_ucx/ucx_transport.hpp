// The transport between nodes: UCP active messages, with UCX's rendezvous for offers.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/async/scheduler.hpp"
#include "base/async/task.hpp"
#include "base/config/settings.hpp"
#include "base/error.hpp"
#include "boot/peer_table.hpp"
#include "btl/rdma.hpp"
#include "btl/transport.hpp"
#include "btl_ucx/resources.hpp"

namespace weft::btl_ucx {

// Called from progress(), once for a peer that has died or cannot be reached. Packets for it are
// dropped from then on, and an offer that it held may never be released.
using OnPeerLost = std::function<void(btl::Peer, const base::Error&)>;

// To end: run flush(), pass a barrier while making progress, and call close(). Destroy it after its
// offers and before its scheduler. An offer is fetched whole, or not at all.
class UcxTransport : public btl::Transport {
 public:
  // Call it once the cards have been exchanged, before any send. Over TCP, a network that is split
  // now or later is noticed on both sides, even if no message has crossed it.
  virtual void watch_network() = 0;

  // Ends when every packet sent so far has left. Peers may go after that, so only a cut link is
  // reported.
  virtual base::Task<> flush() = 0;

  // Disconnects, waiting briefly for the peers that are still there. It delivers nothing.
  virtual void close() = 0;

  // Whether offers may hold device memory, and be fetched into it.
  virtual bool supports_cuda() const = 0;

  // Null where WEFT_RMA_UCX has windows use messages.
  virtual btl::Rdma* rdma() = 0;

  virtual std::string version() const = 0;
  virtual std::vector<Resource> resources() const = 0;

  // UCX's names for what it uses with this peer, such as "rc_mlx5" or "tcp". Connects if need be.
  virtual std::vector<std::string> transports_to(btl::Peer peer) = 0;

  // Called before UCX is given device memory to send, if it is set.
  std::function<void(btl::Peer, const gpu::Context&)> on_device_rts;
};

struct Installation {
  std::string version;
  bool supports_cuda = false;
  std::vector<Resource> resources;
};

// Starts the UCX that a job would use, only to ask it. Throws as open_transport() does.
Installation inspect_installation(const base::Settings& settings);

// Whether this build can use UCX. Nothing of UCX is loaded before open_transport().
bool is_built();

// Publishes this process's card. Throws if UCX is missing or cannot start. It keeps to the
// preferred RDMA ports if it can, unless the user has chosen devices.
std::unique_ptr<UcxTransport> open_transport(const base::Settings& settings,
                                             base::Scheduler& scheduler,
                                             boot::PeerTable& peer_table,
                                             const btl::Dispatcher& dispatcher,
                                             const OnPeerLost& on_peer_lost,
                                             std::span<const std::string> preferred_ports = {});

}  // namespace weft::btl_ucx
