// Counts what arrives on each path, with a tap between the transports and their handlers. Messages
// pay nothing until the tap is installed.
#pragma once

#include <functional>

#include "boot/peer_table.hpp"
#include "btl/packet.hpp"
#include "diag/profile/path.hpp"

namespace weft::runtime {

// `path_from` gives the path of a peer's packets.
btl::Dispatcher::Tap traffic_meter(std::function<profile::Path(boot::Peer)> path_from);

}  // namespace weft::runtime
