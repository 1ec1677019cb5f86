#include "btl_ucx/timeouts.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "base/text.hpp"

namespace weft::btl_ucx {
namespace {

// A NIC repeats a packet seven times at most, after a pause of 4.096 us times a power of two. The
// pause also delays recovery from one lost packet, so it is the shortest that spans the outage, but
// no shorter than UCX's default.
double rdma_retransmit_seconds(double outage_seconds) {
  constexpr int retries = 7;
  double seconds = 4.096e-6 * (1 << 18);
  while (seconds * retries < outage_seconds) {
    seconds *= 2;
  }
  return seconds;
}

}  // namespace

void add_timeouts(DefaultVariables& variables, std::span<const Resource> resources,
                  base::Keepalive keepalive) {
  for (const Resource& resource : resources) {
    const std::string& transport = resource.transport;
    if (transport == "tcp" && std::getenv("UCX_TCP_KEEPIDLE") == nullptr) {
      // UCX converts to clock ticks and back, and then drops the fraction.
      variables.add("UCX_TCP_KEEPINTVL", base::format("{}.1s", keepalive.interval_seconds));
      variables.add("UCX_TCP_KEEPCNT", std::to_string(keepalive.probes));
    } else if (transport.starts_with("rc_") || transport.starts_with("dc_")) {
      variables.add("UCX_RC_TIMEOUT",
                    base::format("{:.2f}s", rdma_retransmit_seconds(keepalive.outage_seconds)));
    } else if (transport.starts_with("ud_")) {
      // UD's acknowledgements are sent by software, so a short limit would end a busy peer.
      constexpr int default_seconds = 30;
      const int seconds = std::max(keepalive.retransmitting_seconds(), default_seconds);
      variables.add("UCX_UD_TIMEOUT", base::format("{}s", seconds));
    }
  }
}

}  // namespace weft::btl_ucx
