// Counts what arrives on each path, by standing between the transports and their handlers. So
// messages pay nothing for it until it is put there.
#pragma once

#include <functional>

#include "boot/peer_table.hpp"
#include "btl/packet.hpp"
#include "diag/profile/path.hpp"

namespace weft::runtime {

// `path_from` gives the path of a peer's packets.
btl::Dispatcher::Tap traffic_meter(std::function<profile::Path(boot::Peer)> path_from);

}  // namespace weft::runtime
