#include "btl_shm/connection.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/local_socket.hpp"

namespace weft::btl_shm {
namespace {

std::size_t take_ring(SegmentHeader& segment_header) {
  if (segment_header.has_recycled.load(std::memory_order_relaxed)) {
    for (std::atomic<std::uint32_t>& entry : segment_header.recycled) {
      if (const std::uint32_t number = entry.exchange(0, std::memory_order_acquire)) {
        return number - 1;
      }
    }
  }
  return segment_header.rings_claimed.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace

Connection::Connection(const LocalState& local, const ShmAddress& shm_address,
                       const base::PeerSegment& segment)
    : local_{local},
      segment_header_{segment.map(0, segment_header_bytes())},
      writer_{claim_ring(shm_address, segment), local.shape, local.name},
      doorbell_{shm_address.doorbell},
      memory_{shm_address.memory} {}

base::Mapping Connection::claim_ring(const ShmAddress& shm_address,
                                     const base::PeerSegment& segment) const {
  const std::size_t ring = take_ring(segment_header());
  if (ring >= shm_address.rings) {
    base::fail(MPI_ERR_OTHER,
               "a rank on this node has met its limit of {} processes from other jobs; "
               "WEFT_BTL=ucx has no such limit",
               max_foreign_peers);
  }
  try {
    segment.reserve(ring_offset(ring), local_.shape.total_bytes());
  } catch (const base::Error& error) {
    // Without a ring, the peer could not even be told that its message will never come.
    base::end_process(
        base::format("rank {} cannot connect to a rank on its node: {}; free some "
                     "host memory, or raise the job's limit",
                     local_.name.rank, error.what()));
  }
  return segment.map(ring_offset(ring), local_.shape.total_bytes());
}

// A process's doorbell socket closes when the process ends.
bool Connection::peer_is_gone() const {
  const base::Descriptor probe = base::open_local_socket(SOCK_DGRAM);
  const base::SocketAddress address{doorbell_};
  return connect(probe.number(), address.data(), address.size()) != 0 && errno == ECONNREFUSED;
}

void Connection::send(btl::Header header, base::Bytes payload, WriteMode mode) {
  if (try_send(header, payload, mode)) {
    return;
  }
  backlog_.emplace_back(header, payload);
  if (backlog_.size() == 1) {
    local_.scheduler.detach(drain_backlog());
  }
}

base::Task<> Connection::drain_backlog() {
  co_await base::until([this] {
    while (!backlog_.empty() &&
           try_write(backlog_.front().header(), backlog_.front().payload(), WriteMode::stream)) {
      backlog_.pop_front();
    }
    return backlog_.empty();
  });
}

[[gnu::noinline]] void Connection::ring_doorbell() {
  if (segment_header().doorbell_armed.exchange(false, std::memory_order_relaxed)) {
    // If this fails, the sleeper's time-out wakes it.
    local_.doorbell.ring(doorbell_);
  }
}

Connections::Connections(base::Scheduler& scheduler, boot::PeerTable& peer_table, RingShape shape)
    : peer_table_{peer_table},
      local_{
          .name = peer_table.name_of(peer_table.self()), .shape = shape, .scheduler = scheduler} {}

bool Connections::has_died(btl::Peer peer) const {
  const std::size_t index = index_of(peer);
  return !peer_table_.is_of_own_job(peer) && index < table_.size() && table_[index] &&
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
  const auto published = peer_table_.modex_get(peer, ShmAddress::key);
  if (!published || published->size() != sizeof(ShmAddress)) {
    base::fail(MPI_ERR_OTHER,
               "rank {} offers no shared memory; give every rank the same Weft and WEFT_BTL",
               peer_table_.name_of(peer).rank);
  }
  const auto shm_address = base::read_as<ShmAddress>(*published);
  const std::size_t index = index_of(peer);
  table_.resize(std::max(table_.size(), index + 1));
  table_[index] =
      std::make_unique<Connection>(local_, shm_address, base::PeerSegment{shm_address.segment});
  return *table_[index];
}

}  // namespace weft::btl_shm
