// The TCP keepalive settings under which an idle connection outlasts a given outage. The library,
// UCX and prterun all use them, and docs/clusters.md states the times that follow.
#pragma once

#include <algorithm>
#include <cmath>

namespace weft::base {

// A link may fail just before the first probe, so the idle time buys nothing: the probes alone have
// to span the outage.
struct Keepalive {
  static constexpr int idle_seconds = 5;

  double outage_seconds;
  int interval_seconds;
  int probes;

  // Takes WEFT_NETWORK_TIMEOUT, for which 0 is no limit.
  static Keepalive for_outage(double seconds) {
    // Linux allows 127 probes, and a week keeps every time in milliseconds within an int.
    constexpr int most_intervals = 120;
    constexpr double longest_outage = 7 * 24 * 3600;
    // The first probe is at the start of the outage, and ARP needs up to a second after its end.
    constexpr int spare_probes = 3;

    const double outage = seconds > 0 ? std::min(seconds, longest_outage) : longest_outage;
    const auto interval = static_cast<int>(std::ceil(outage / most_intervals));
    return {outage, interval, static_cast<int>(std::ceil(outage / interval)) + spare_probes};
  }

  // From the first probe until the connection is given up.
  int probing_seconds() const { return interval_seconds * probes; }

  // For a sender that doubles its delay after each try: this allows one try after the outage.
  int retransmitting_seconds() const { return 2 * probing_seconds(); }
};

}  // namespace weft::base
