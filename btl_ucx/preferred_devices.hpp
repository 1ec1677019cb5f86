// Starts UCX on the RDMA ports that suit this rank.
#pragma once

#include <span>
#include <string>

#include "btl_ucx/library.hpp"

namespace weft::btl_ucx {

// A context whose only RDMA ports are `ports`, which the caller then owns. It is null, and UCX
// should be started as it is, if there are none, if the user has chosen devices or rails, or if UCX
// cannot use them all.
ucp_context_h open_context_on(const Library& ucx, const ucp_params_t& parameters,
                              std::span<const std::string> ports);

}  // namespace weft::btl_ucx
