// A Transport between the ranks of one process, as awkward as its contract allows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <unordered_map>
#include <utility>
#include <vector>

#include "btl/stored_packet.hpp"
#include "btl/transport.hpp"

namespace weft::test {

// How badly the network behaves. Chances are in percent.
struct NetworkFaults {
  unsigned longest_delay = 4;  // In rounds.
  unsigned no_room = 10;
  unsigned rts_declined = 25;
  unsigned get_refused = 25;
  unsigned rank_stalls = 20;

  // For counting: every packet takes one round, and every RTS and get of a host span succeeds.
  static constexpr NetworkFaults none() { return {0, 0, 0, 0, 0}; }
};

// What one rank has sent.
struct Traffic {
  std::size_t messages = 0;      // Envelopes of the pml.
  std::size_t packets = 0;       // Those, and all that its protocols add.
  std::size_t bytes = 0;         // Payload, whether inline or remote.
  std::size_t peers = 0;         // Those that it has sent to or been sent to by.
  btl::Peer last_destination{};  // Of an envelope.
};

// Holds all that is in flight, and the one source of chance. Time passes in rounds.
class MemoryNetwork : base::Immovable {
 public:
  MemoryNetwork(int ranks, NetworkFaults faults, std::uint64_t seed);
  ~MemoryNetwork();

  void next_round() { ++round_; }
  std::uint64_t round() const { return round_; }
  bool empty() const { return in_flight_ == 0; }

  std::mt19937_64& random() { return random_; }
  bool chance(unsigned percent) { return percent != 0 && random_() % 100 < percent; }

  // A later round, after a random delay.
  std::uint64_t some_later_round() { return round_ + 1 + random_() % (faults_.longest_delay + 1); }

  Traffic traffic_of(btl::Peer peer) const;
  void reset_traffic();

  // Destroys the packets in flight, for a run that has failed.
  void drop_everything();

 private:
  friend class MemoryTransport;

  // Each multimap is keyed by the round of arrival, and keeps equal keys in order.
  struct Port {
    std::multimap<std::uint64_t, base::Completion*> releases;
    std::multimap<std::uint64_t, std::pair<btl::Peer, btl::StoredPacket>> packets;
    std::unordered_map<btl::Peer, std::uint64_t> last_arrival_at;
    Traffic sent;
  };

  Port& port(btl::Peer peer) { return ports_.at(index_of(peer)); }

  NetworkFaults faults_;
  std::mt19937_64 random_;
  std::uint64_t round_ = 0;
  std::size_t in_flight_ = 0;
  std::vector<Port> ports_;
};

// Like the transports between real processes, its RTS and get take only contiguous host memory.
class MemoryTransport final : public btl::Transport {
 public:
  MemoryTransport(MemoryNetwork& network, btl::Peer self, const btl::Dispatcher& dispatcher)
      : network_{network}, self_{self}, dispatcher_{dispatcher} {}

  profile::Path path() const override { return profile::Path::shared_memory; }
  std::size_t max_payload_bytes() const override { return 16 * base::kibibyte; }
  bool try_send(btl::Peer peer, btl::Header header, base::Bytes payload) override;
  void send(btl::Peer peer, btl::Header header) override;
  bool send_rts(btl::Peer peer, btl::Header header, const datatype::Buffer& payload,
                btl::AllowedMemory allowed_memory, base::Completion& released) override;
  int progress() override;

  // Nobody sleeps in a process whose one thread runs every rank.
  std::optional<int> arm_doorbell() override { return std::nullopt; }

 private:
  class MemoryPayload;

  void post(btl::Peer peer, btl::StoredPacket packet);

  MemoryNetwork& network_;
  btl::Peer self_;
  const btl::Dispatcher& dispatcher_;
};

}  // namespace weft::test
