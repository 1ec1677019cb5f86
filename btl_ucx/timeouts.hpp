// UCX's own limits on the silence of a peer, which are shorter than the outage that a job survives.
#pragma once

#include <span>

#include "base/os/keepalive.hpp"
#include "btl_ucx/default_variables.hpp"
#include "btl_ucx/resources.hpp"

namespace weft::btl_ucx {

// Sets those of the transports in `resources`, since UCX warns of a variable that nothing reads.
// They must last until the worker has been made.
void add_timeouts(DefaultVariables& variables, std::span<const Resource> resources,
                  base::Keepalive keepalive);

}  // namespace weft::btl_ucx
