#include "runtime/engine_vote.hpp"

#include "runtime/engine.hpp"
#include "runtime/transports.hpp"

namespace weft::runtime {
namespace {

template <class Header>
void send_vote(Engine& engine, boot::Peer peer, const Header& header) {
  engine.transports().route_to(peer).packets->send(peer, btl::header_of(header));
}

}  // namespace

struct EngineVote::KeepHeader {
  static constexpr auto kind = btl::PacketKind::keep_engine;
  bool unused = false;
};

struct EngineVote::AckHeader {
  static constexpr auto kind = btl::PacketKind::keep_engine_ack;
  bool unused = false;
};

EngineVote::EngineVote(Engine& engine, btl::Dispatcher& dispatcher) : engine_{engine} {
  dispatcher.on(*this, &EngineVote::on_keep);
  dispatcher.on(*this, &EngineVote::on_ack);
}

bool EngineVote::decide(bool keep) {
  if (keep && !is_kept_) {
    flood();
  }
  engine_.progress().wait_until([this] { return pending_acks_ == 0; });
  engine_.job().barrier([this] { engine_.progress().poll(); });
  return is_kept_;
}

void EngineVote::flood() {
  is_kept_ = true;
  const auto rank = static_cast<int>(engine_.job().self());
  for (const int neighbor : {(rank - 1) / 2, 2 * rank + 1, 2 * rank + 2}) {
    const auto peer = static_cast<boot::Peer>(neighbor);
    if (neighbor != rank && neighbor < engine_.job().job_size() && peer != flood_parent_) {
      ++pending_acks_;
      send_vote(engine_, peer, KeepHeader{});
    }
  }
}

void EngineVote::acknowledge_if_flooded() {
  if (pending_acks_ == 0 && flood_parent_) {
    send_vote(engine_, *flood_parent_, AckHeader{});
  }
}

void EngineVote::on_keep(const KeepHeader& /*header*/, btl::Packet& packet) {
  if (is_kept_) {
    send_vote(engine_, packet.source, AckHeader{});
    return;
  }
  flood_parent_ = packet.source;
  flood();
  acknowledge_if_flooded();
}

void EngineVote::on_ack(const AckHeader& /*header*/, btl::Packet& /*packet*/) {
  --pending_acks_;
  acknowledge_if_flooded();
}

}  // namespace weft::runtime
