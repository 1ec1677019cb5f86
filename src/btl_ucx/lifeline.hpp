// Tells when a peer has gone or can no longer be reached, where UCX would not tell in good time.
// Within a node it does so only by giving up its shared-memory transports. Over TCP it leaves
// unacknowledged data to the kernel, which tries for a quarter of an hour.
//
// Each process listens on sockets and never accepts. The kernel hangs up on the connections that
// wait there when a listener is closed, which is at the latest when its process ends. No data is
// ever sent, so keepalive probes always run, and kernels answer them however busy the ranks are.
#pragma once

#include <netinet/in.h>
#include <poll.h>

#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/descriptor.hpp"
#include "base/local_socket.hpp"
#include "boot/directory.hpp"

namespace weft::btl_ucx {

class Lifelines {
 public:
  struct Break {
    boot::Peer peer;
    bool is_cut;  // The peer has fallen silent. Otherwise it has ended.
  };

  // It listens for other nodes on the IPv4 addresses of these interfaces.
  explicit Lifelines(std::span<const std::string> interfaces);

  const base::SocketName& own_name() const { return name_; }
  base::Bytes own_addresses() const { return std::as_bytes(std::span{addresses_}); }

  // For a peer on this node. Returns false if it has gone already.
  bool watch(boot::Peer peer, const base::SocketName& name);

  // For a peer on another node. An address that never answers is taken for one that UCX does not
  // use either, and is forgotten.
  void watch_remote(boot::Peer peer, base::Bytes addresses);

  // Waits for the first answer on any line. Returns false if there are lines and all stay silent.
  bool await_answer();

  // The lines that have broken since the last call. It makes a system call if any is watched.
  std::vector<Break> take_broken();

 private:
  struct Line {
    boot::Peer peer;
    base::Descriptor socket;
    bool is_remote = false;
  };

  std::vector<pollfd> polling_for(short events) const;

  base::SocketName name_;
  std::vector<sockaddr_in> addresses_;
  std::vector<base::Descriptor> listeners_;
  std::vector<Line> lines_;
};

}  // namespace weft::btl_ucx
