// The transport between nodes: UCP active messages, with UCX's rendezvous for large payloads.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "btl/transport.hpp"
#include "btl_ucx/resources.hpp"

namespace weft::btl_ucx {

struct Installation {
  std::string version;
  bool supports_cuda = false;
  std::vector<Resource> resources;
};

// Starts the UCX that a job would use, only to ask it. Throws as open_transport() does.
Installation inspect_installation(const base::Settings& settings);

// Loads UCX. The transport keeps to the preferred RDMA ports if it can, unless the user has chosen
// devices. RemotePayload::get() copies the whole payload or nothing.
std::unique_ptr<btl::Transport> open_transport(const btl::Environment& environment);

}  // namespace weft::btl_ucx
