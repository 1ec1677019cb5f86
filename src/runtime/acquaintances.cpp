#include "runtime/acquaintances.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "boot/tie.hpp"
#include "runtime/engine.hpp"
#include "runtime/group.hpp"
#include "runtime/transports.hpp"

namespace weft::runtime {

Acquaintances::Hold::Hold(Acquaintances& all, const Group& local, const Group& remote) : all_{all} {
  if (all_.histories_.empty()) {
    return;
  }
  for (const Group* group : {&local, &remote}) {
    for (const boot::Peer peer : group->members()) {
      if (const auto history = all_.histories_.find(peer); history != all_.histories_.end()) {
        ++history->second.holds;
        peers_.push_back(peer);
      }
    }
  }
}

Acquaintances::Hold::~Hold() {
  for (const boot::Peer peer : peers_) {
    if (--all_.histories_[peer].holds == 0) {
      all_.say_farewell(peer);
    }
  }
}

Acquaintances::Acquaintances(Engine& engine, btl::Dispatcher& dispatcher) : engine_{engine} {
  dispatcher.on(*this, &Acquaintances::on_farewell);
}

Acquaintances::~Acquaintances() = default;

void Acquaintances::meet(std::span<const boot::Peer> peers) {
  for (const boot::Peer peer : peers) {
    if (!engine_.job().is_of_own_job(peer)) {
      ++histories_[peer].meetings;
      connected_.try_emplace(peer);
    }
  }
  choose_how_to_wait();
  if (!empty()) {
    excuse_.emplace(base::Excuse::other_job);
    engine_.job().set_connected(true);
  }
}

void Acquaintances::choose_how_to_wait() {
  std::vector<boot::Peer> guests;
  guests.reserve(connected_.size());
  for (const auto& [peer, ties] : connected_) {
    guests.push_back(peer);
  }
  engine_.choose_how_to_wait(guests);
}

void Acquaintances::keep(boot::Peer peer, std::unique_ptr<boot::Tie> tie) {
  connected_.at(peer).push_back(std::move(tie));
}

bool Acquaintances::holds_each_once(std::span<const boot::Peer> peers) const {
  return std::ranges::all_of(peers, [this](boot::Peer peer) {
    const auto history = histories_.find(peer);
    return history != histories_.end() && history->second.holds == 1;
  });
}

// Another thread may meet a peer again meanwhile, so only the present meeting is waited for.
void Acquaintances::part_from(std::span<const boot::Peer> peers) {
  for (const boot::Peer peer : peers) {
    say_farewell(peer);
  }
  for (const boot::Peer peer : peers) {
    const History& history = histories_[peer];
    engine_.progress().wait_until([&history] { return history.heard >= history.said; });
  }
}

void Acquaintances::leave_all() {
  for (const auto& [peer, history] : histories_) {
    say_farewell(peer);
  }
}

// A peer cannot go before it has heard our farewell, and it has said its own by then.
bool Acquaintances::accept_loss_of(boot::Peer peer) {
  const auto found = histories_.find(peer);
  if (found == histories_.end() || found->second.said != found->second.meetings) {
    return false;
  }
  found->second.heard = found->second.meetings;
  part_if_both_are_done(peer);
  return true;
}

void Acquaintances::say_farewell(boot::Peer peer) {
  History& history = histories_[peer];
  if (std::exchange(history.said, history.meetings) == history.meetings) {
    return;
  }
  for (const std::unique_ptr<boot::Tie>& tie : connected_.at(peer)) {
    tie->loosen();
  }
  try {
    const Farewell farewell{history.meetings};
    engine_.transports().route_to(peer).packets->send(peer, btl::header_of(farewell));
  } catch (const base::Error& error) {
    // The peer would wait for it for ever.
    base::end_process(base::format("cannot take leave of another job: {}", error.what()));
  }
  part_if_both_are_done(peer);
}

void Acquaintances::on_farewell(const Farewell& farewell, btl::Packet& packet) {
  histories_[packet.source].heard = farewell.meeting;
  part_if_both_are_done(packet.source);
}

void Acquaintances::part_if_both_are_done(boot::Peer peer) {
  const History& history = histories_[peer];
  if (std::min(history.said, history.heard) != history.meetings || connected_.erase(peer) == 0) {
    return;
  }
  engine_.forget_memory_of(peer);
  if (empty()) {
    engine_.choose_how_to_wait();
    excuse_.reset();
    engine_.job().set_connected(false);
  }
}

}  // namespace weft::runtime
