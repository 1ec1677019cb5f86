// Tells when a peer has gone or can no longer be reached, where UCX would not tell in good time.
// Within a node UCX does so only by giving up its shared-memory transports. Over TCP it leaves
// unacknowledged data to the OS, which tries for a quarter of an hour.
//
// Each process listens on sockets and never accepts. The OS hangs up on the connections that wait
// there when a listener is closed, which is at the latest when its process ends. No data is ever
// sent, so keepalive probes always run, and the OS answers them however busy the ranks are.
#pragma once

#include <netinet/in.h>
#include <poll.h>

#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/cpu.hpp"
#include "base/os/descriptor.hpp"
#include "base/os/keepalive.hpp"
#include "base/os/local_socket.hpp"
#include "boot/peer_table.hpp"

namespace weft::btl_ucx {

class PeerMonitor {
 public:
  struct PeerFailure {
    boot::Peer peer;
    bool is_unreachable;  // The peer has fallen silent. Otherwise it has ended.
  };

  // It listens for other nodes on the IPv4 addresses of these interfaces.
  PeerMonitor(std::span<const std::string> interfaces, base::Keepalive keepalive);

  const base::SocketName& own_name() const { return name_; }
  base::Bytes own_addresses() const { return std::as_bytes(std::span{addresses_}); }

  // For a peer on this node. Returns false if it has gone already.
  bool watch(boot::Peer peer, const base::SocketName& name);

  // For a peer on another node. An address that never answers is taken for one that UCX does not
  // use either, and is forgotten.
  void watch_remote(boot::Peer peer, base::Bytes addresses);

  // Like watch_remote(), but waits for the host to answer. Returns false if it is still silent
  // when an outage that began by `since` should be over.
  bool await_remote(boot::Peer peer, base::Bytes addresses, base::Nanoseconds since);

  // The failures since the last call. It makes a system call if any peer is watched.
  std::vector<PeerFailure> take_failures();

 private:
  struct KeepaliveSocket {
    boot::Peer peer;
    base::Descriptor socket;
    bool is_remote = false;
  };

  static std::vector<pollfd> polling_for(std::span<const KeepaliveSocket> sockets, short events);
  static bool any_answers(std::span<const KeepaliveSocket> sockets, base::Nanoseconds deadline);

  std::vector<sockaddr_in> foreign_among(base::Bytes addresses) const;
  std::vector<KeepaliveSocket> dial(boot::Peer peer, std::span<const sockaddr_in> addresses) const;

  base::Keepalive keepalive_;
  base::SocketName name_;
  std::vector<sockaddr_in> addresses_;
  std::vector<base::Descriptor> listeners_;
  std::vector<KeepaliveSocket> keepalives_;
};

}  // namespace weft::btl_ucx
