#include "btl_shm/connection.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "base/error.hpp"
#include "base/local_socket.hpp"
#include "base/log.hpp"

namespace weft::btl_shm {
namespace {

std::size_t take_ring(Lobby& lobby) {
  if (lobby.has_recycled.load(std::memory_order_relaxed)) {
    for (std::atomic<std::uint32_t>& entry : lobby.recycled) {
      if (const std::uint32_t number = entry.exchange(0, std::memory_order_acquire)) {
        return number - 1;
      }
    }
  }
  return lobby.rings_claimed.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace

Connection::Connection(const Origin& origin, const Card& card, const base::PeerSegment& segment)
    : origin_{origin},
      lobby_{segment.map(0, lobby_bytes())},
      writer_{claim_ring(card, segment), origin.shape, origin.name},
      doorbell_{card.doorbell},
      memory_{card.memory} {}

base::Mapping Connection::claim_ring(const Card& card, const base::PeerSegment& segment) const {
  const std::size_t ring = take_ring(lobby());
  if (ring >= card.rings) {
    base::fail(MPI_ERR_OTHER,
               "a rank on this node has met its limit of {} processes from other jobs; "
               "WEFT_BTL=ucx has no such limit",
               guest_limit);
  }
  try {
    segment.reserve(ring_offset(ring), origin_.shape.total_bytes());
  } catch (const base::Error& error) {
    // Without a ring, the peer could not even be told that its message will never come.
    base::end_process(
        base::format("rank {} cannot connect to a rank on its node: {}; free some "
                     "host memory, or raise the job's limit",
                     origin_.name.rank, error.what()));
  }
  return segment.map(ring_offset(ring), origin_.shape.total_bytes());
}

// Its doorbell goes with it.
bool Connection::peer_is_gone() const {
  const base::Descriptor probe = base::open_local_socket(SOCK_DGRAM);
  const base::SocketAddress address{doorbell_};
  return connect(probe.number(), address.data(), address.size()) != 0 && errno == ECONNREFUSED;
}

void Connection::send(btl::Header header, base::Bytes payload) {
  if (try_send(header, payload)) {
    return;
  }
  backlog_.emplace_back(header, payload);
  if (backlog_.size() == 1) {
    origin_.scheduler.detach(drain_backlog());
  }
}

base::Task<> Connection::drain_backlog() {
  co_await base::until([this] {
    while (!backlog_.empty() &&
           try_write(backlog_.front().header(), backlog_.front().payload(), Pace::stream)) {
      backlog_.pop_front();
    }
    return backlog_.empty();
  });
}

[[gnu::noinline]] void Connection::ring_doorbell() {
  if (lobby().doorbell_armed.exchange(false, std::memory_order_relaxed)) {
    // If this fails, the sleeper's time-out wakes it.
    const base::SocketAddress address{doorbell_};
    const char ring = 0;
    sendto(origin_.ringing_socket.number(), &ring, sizeof ring, 0, address.data(), address.size());
  }
}

Connections::Connections(base::Scheduler& scheduler, boot::Directory& directory, RingShape shape)
    : directory_{directory},
      origin_{.name = directory.name_of(directory.self()),
              .shape = shape,
              .scheduler = scheduler,
              .ringing_socket = base::open_local_socket(SOCK_DGRAM | SOCK_NONBLOCK)} {}

bool Connections::has_died(btl::Peer peer) const {
  const std::size_t index = index_of(peer);
  return !directory_.is_of_own_job(peer) && index < table_.size() && table_[index] &&
         table_[index]->peer_is_gone();
}

void Connections::abandon(btl::Peer peer) {
  if (const std::size_t index = index_of(peer); index < table_.size() && table_[index]) {
    table_[index]->abandon();
    // The task that drains a backlog refers to its connection.
    if (!table_[index]->has_backlog()) {
      table_[index].reset();
      abandoned_.resize(table_.size());
      abandoned_[index] = true;
    }
  }
}

[[gnu::noinline]] Connection& Connections::connect(btl::Peer peer) {
  const auto published = directory_.card_of(peer, Card::key);
  if (!published || published->size() != sizeof(Card)) {
    base::fail(MPI_ERR_OTHER,
               "rank {} offers no shared memory; give every rank the same Weft and WEFT_BTL",
               directory_.name_of(peer).rank);
  }
  const auto card = base::read_as<Card>(*published);
  const std::size_t index = index_of(peer);
  table_.resize(std::max(table_.size(), index + 1));
  table_[index] = std::make_unique<Connection>(origin_, card, base::PeerSegment{card.segment});
  return *table_[index];
}

}  // namespace weft::btl_shm
