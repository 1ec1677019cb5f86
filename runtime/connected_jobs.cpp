#include "runtime/connected_jobs.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "boot/dpm/job_monitor.hpp"
#include "runtime/engine.hpp"
#include "runtime/transports.hpp"

namespace weft::runtime {

ConnectedJobs::ConnectionRef::ConnectionRef(ConnectedJobs& all, std::span<const boot::Peer> local,
                                            std::span<const boot::Peer> remote)
    : all_{all} {
  if (all_.peer_states_.empty()) {
    return;
  }
  for (const std::span<const boot::Peer> group : {local, remote}) {
    for (const boot::Peer peer : group) {
      if (const auto peer_state = all_.peer_states_.find(peer);
          peer_state != all_.peer_states_.end()) {
        ++peer_state->second.references;
        peers_.push_back(peer);
      }
    }
  }
}

ConnectedJobs::ConnectionRef::~ConnectionRef() {
  for (const boot::Peer peer : peers_) {
    if (--all_.peer_states_[peer].references == 0) {
      all_.send_disconnect(peer);
    }
  }
}

ConnectedJobs::ConnectedJobs(Engine& engine, btl::Dispatcher& dispatcher) : engine_{engine} {
  dispatcher.on(*this, &ConnectedJobs::on_disconnect);
}

ConnectedJobs::~ConnectedJobs() = default;

void ConnectedJobs::connect(std::span<const boot::Peer> peers) {
  for (const boot::Peer peer : peers) {
    if (!engine_.job().is_of_own_job(peer)) {
      ++peer_states_[peer].generation;
      connected_.try_emplace(peer);
    }
  }
  choose_how_to_wait();
  if (!empty()) {
    external_wait_.emplace(base::ExternalWait::other_job);
    engine_.job().set_connected(true);
  }
}

void ConnectedJobs::choose_how_to_wait() {
  std::vector<boot::Peer> foreign_peers;
  foreign_peers.reserve(connected_.size());
  for (const auto& [peer, monitors] : connected_) {
    foreign_peers.push_back(peer);
  }
  engine_.choose_how_to_wait(foreign_peers);
}

void ConnectedJobs::add_monitor(boot::Peer peer, std::unique_ptr<boot::JobMonitor> monitor) {
  connected_.at(peer).push_back(std::move(monitor));
}

bool ConnectedJobs::is_last_reference_to(std::span<const boot::Peer> peers) const {
  return std::ranges::all_of(peers, [this](boot::Peer peer) {
    const auto peer_state = peer_states_.find(peer);
    return peer_state != peer_states_.end() && peer_state->second.references == 1;
  });
}

// Another thread may reconnect to a peer meanwhile, so only the present generation is waited for.
void ConnectedJobs::disconnect_from(std::span<const boot::Peer> peers) {
  for (const boot::Peer peer : peers) {
    send_disconnect(peer);
  }
  for (const boot::Peer peer : peers) {
    const PeerState& peer_state = peer_states_[peer];
    engine_.progress().wait_until(
        [&peer_state] { return peer_state.disconnect_received >= peer_state.disconnect_sent; });
  }
}

void ConnectedJobs::disconnect_all() {
  for (const auto& [peer, peer_state] : peer_states_) {
    send_disconnect(peer);
  }
}

// A peer cannot exit before it has received our disconnect message, and has sent its own by then.
bool ConnectedJobs::accept_loss_of(boot::Peer peer) {
  const auto found = peer_states_.find(peer);
  if (found == peer_states_.end() || found->second.disconnect_sent != found->second.generation) {
    return false;
  }
  found->second.disconnect_received = found->second.generation;
  finish_disconnect_if_mutual(peer);
  return true;
}

void ConnectedJobs::send_disconnect(boot::Peer peer) {
  PeerState& peer_state = peer_states_[peer];
  if (std::exchange(peer_state.disconnect_sent, peer_state.generation) == peer_state.generation) {
    return;
  }
  for (const std::unique_ptr<boot::JobMonitor>& monitor : connected_.at(peer)) {
    monitor->close_cleanly();
  }
  try {
    const DisconnectHeader header{peer_state.generation};
    engine_.transports().route_to(peer).packets->send(peer, btl::header_of(header));
  } catch (const base::Error& error) {
    // The peer would wait for the message for ever.
    base::end_process(base::format("cannot disconnect from another job: {}", error.what()));
  }
  finish_disconnect_if_mutual(peer);
}

void ConnectedJobs::on_disconnect(const DisconnectHeader& header, btl::Packet& packet) {
  peer_states_[packet.source].disconnect_received = header.generation;
  finish_disconnect_if_mutual(packet.source);
}

void ConnectedJobs::finish_disconnect_if_mutual(boot::Peer peer) {
  const PeerState& peer_state = peer_states_[peer];
  if (std::min(peer_state.disconnect_sent, peer_state.disconnect_received) !=
          peer_state.generation ||
      connected_.erase(peer) == 0) {
    return;
  }
  engine_.forget_memory_of(peer);
  if (empty()) {
    engine_.choose_how_to_wait();
    external_wait_.reset();
    engine_.job().set_connected(false);
  }
}

}  // namespace weft::runtime
