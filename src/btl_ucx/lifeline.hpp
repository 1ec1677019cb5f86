// Tells when a process on this node has gone. UCX can tell that too, but only by giving up its
// shared-memory transports.
//
// Each process listens on a socket and never accepts. The kernel hangs up on the connections that
// wait there when the listener is closed, which is at the latest when its process ends.
#pragma once

#include <vector>

#include "base/descriptor.hpp"
#include "base/local_socket.hpp"
#include "boot/directory.hpp"

namespace weft::btl_ucx {

class Lifelines {
 public:
  Lifelines();

  const base::SocketName& own_name() const { return name_; }

  // Returns false if the peer has gone already.
  bool watch(boot::Peer peer, const base::SocketName& name);

  // The peers that have gone since the last call. It makes a system call if any is watched.
  std::vector<boot::Peer> take_broken();

 private:
  struct Line {
    boot::Peer peer;
    base::Descriptor socket;
  };

  base::SocketName name_;
  base::Descriptor listener_;
  std::vector<Line> lines_;
};

}  // namespace weft::btl_ucx
