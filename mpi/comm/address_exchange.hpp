// Gives two groups that span several jobs all that their members need to reach each other.
#pragma once

#include "base/async/task.hpp"
#include "mpi/comm/leader_exchange.hpp"

namespace weft::runtime {
class Engine;
}

namespace weft::mpi {

// Collective over both groups, and fails on all of their members or on none. When it ends anywhere,
// all members have each other's modex entries, and a network is open unless they all share memory.
base::Task<> exchange_addresses(runtime::Engine& engine, const LeaderExchange& leader_exchange);

}  // namespace weft::mpi
