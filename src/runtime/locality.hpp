// What this rank makes of its node's topology: its binding, its NICs and its place on rings.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "boot/job.hpp"

namespace weft::runtime {

// Whether some rank shares no memory with this one. Call it once cards are exchanged.
bool spans_nodes(boot::Job& job);

class Locality {
 public:
  // Binds the process near its GPU, if a launcher other than mpirun left it unbound.
  Locality(const base::Settings& settings, boot::Job& job);

  // The RDMA ports that this rank should keep to; empty if it has no preference.
  const std::vector<std::string>& nics() const { return nics_; }

  // Call it before each exchange of cards.
  void publish();

  // Orders the ranks that share memory with this one along NVLink. It rests on their cards alone,
  // so all agree even if they see different GPUs. If any has no known GPU, all positions are 0.
  int ring_position(boot::Peer peer);

 private:
  void order_ring();

  boot::Job& job_;
  std::vector<std::string> nics_;
  std::string card_;  // This rank's GPU, if it is known.
  std::map<boot::Peer, int> ring_positions_;
};

}  // namespace weft::runtime
