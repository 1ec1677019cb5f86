// Announces the slow paths that show only when UCX's choices are compared with the node's devices.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "btl/transport.hpp"
#include "btl_ucx/worker.hpp"

namespace weft::btl_ucx {

class PathChecks {
 public:
  PathChecks(const btl::Environment& environment, const Worker& worker)
      : environment_{environment}, worker_{worker} {}

  void check_route(btl::Peer peer, btl::Transport& transport);

  // Call it before UCX is given device memory to send.
  void check_device_send(btl::Peer peer, const gpu::Context& context);

 private:
  const btl::Environment& environment_;
  const Worker& worker_;
  std::optional<std::vector<std::string>> active_ports_;
  std::set<std::pair<const gpu::Context*, btl::Peer>> device_sends_;
};

}  // namespace weft::btl_ucx
