#include "btl_shm/single_copy.hpp"

#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "base/slow_path.hpp"

namespace weft::btl_shm {
namespace {

// The header that send_rts() was given travels as the payload.
struct CmaRtsHeader {
  static constexpr auto kind = btl::PacketKind::shm_rts;
  base::RemoteAddress payload;
  base::Completion* released;
  btl::PacketKind inner_kind;
};

struct CooperateHeader {
  static constexpr auto kind = btl::PacketKind::shm_cooperate;
  base::RemoteAddress source;
  base::RemoteAddress destination;
  std::uint64_t bytes;
  std::uint32_t copy;
  CooperativeCopy::Generation generation;
};

struct ReleaseHeader {
  static constexpr auto kind = btl::PacketKind::shm_release;
  base::Completion* released;
  bool sender_is_reachable;
};

// A long copy lets the rest of the engine run between its chunks. It holds no claim meanwhile: this
// process may go off to compute, and the other must then be able to finish.
base::Task<> pause_if_long(const Chunks& chunks) {
  bool go_on = chunks.count() <= 2;
  co_await base::until([&] { return std::exchange(go_on, true); });
}

base::Task<> write_chunks(Connection& receiver, CooperateHeader request) {
  const Chunks chunks{request.bytes};
  // Our own address has come back.
  const auto* source = reinterpret_cast<const std::byte*>(request.source);
  CooperativeCopy& copy = receiver.segment_header().copies.at(request.copy);

  while (const std::optional<std::size_t> chunk = copy.claim_back(request.generation)) {
    const std::size_t offset = chunks.offset_of(*chunk);
    const bool written = receiver.memory().write(request.destination + offset,
                                                 {source + offset, chunks.bytes_of(*chunk)});
    copy.finish_chunk(written);
    if (!written) {
      break;
    }
    co_await pause_if_long(chunks);
  }
}

}  // namespace

// A record in the segment header if one is free; otherwise one that no sender sees.
class SingleCopy::CopyLease : base::Immovable {
 public:
  explicit CopyLease(SingleCopy& owner) : owner_{owner} {
    if (!owner.free_copies_.empty()) {
      shared_ = owner.free_copies_.back();
      owner.free_copies_.pop_back();
    } else {
      unshared_ = std::make_unique<CooperativeCopy>();
    }
  }

  ~CopyLease() {
    if (is_shared()) {
      shared_->close();
      owner_.free_copies_.push_back(shared_);
    }
  }

  bool is_shared() const { return shared_ != nullptr; }
  CooperativeCopy& copy() const { return is_shared() ? *shared_ : *unshared_; }

  std::uint32_t index() const {
    return static_cast<std::uint32_t>(shared_ - owner_.own_segment_header_.copies.data());
  }

 private:
  SingleCopy& owner_;
  CooperativeCopy* shared_ = nullptr;
  std::unique_ptr<CooperativeCopy> unshared_;
};

class SingleCopy::CmaPayload final : public btl::RemotePayload {
 public:
  CmaPayload(SingleCopy& owner, Connection& sender, const CmaRtsHeader& header)
      : owner_{owner}, sender_{sender}, source_{header.payload}, released_{header.released} {}

  ~CmaPayload() override {
    sender_.send(btl::header_of(ReleaseHeader{released_, sender_is_reachable_}));
  }

  base::Task<bool> get(datatype::Buffer destination) override {
    sender_is_reachable_ = sender_.memory().reachable();
    if (!sender_is_reachable_ || !destination.is_host_span()) {
      co_return false;
    }
    if (destination.bytes <= owner_.split_limit_) {
      co_return read(destination.span(), 0, destination.bytes);
    }
    co_return co_await read_in_chunks(destination.span(), Chunks{destination.bytes});
  }

 private:
  base::Task<bool> read_in_chunks(base::MutableBytes destination, Chunks chunks) {
    const CopyLease lease{owner_};
    CooperativeCopy& copy = lease.copy();
    const CooperativeCopy::Generation generation = copy.open(chunks.count());
    if (lease.is_shared()) {
      sender_.send(
          btl::header_of(CooperateHeader{source_, base::address_for_peer(destination.data()),
                                         destination.size(), lease.index(), generation}));
    }

    bool intact = true;
    for (std::optional<std::size_t> chunk = 0; chunk; chunk = copy.claim_front()) {
      const std::size_t offset = chunks.offset_of(*chunk);
      intact = read(destination, offset, chunks.bytes_of(*chunk));
      if (!intact) {
        break;
      }
      co_await pause_if_long(chunks);
    }

    // Even after a failure: the sender must be out of the buffer before anybody else uses it.
    const std::size_t senders_first = copy.close();
    co_await base::until([&] { return copy.finished_chunks() == chunks.count() - senders_first; });
    if (intact && copy.sender_failed()) {
      const std::size_t offset = chunks.offset_of(senders_first);
      intact = read(destination, offset, destination.size() - offset);
    }
    co_return intact;
  }

  bool read(base::MutableBytes destination, std::size_t offset, std::size_t bytes) {
    const bool intact = sender_.memory().read(destination.subspan(offset, bytes), source_ + offset);
    if (!intact && errno == EFAULT) {
      base::announce(base::SlowPath::unreadable_pages,
                     "large host messages take extra copies, because the OS will not copy a "
                     "buffer's pages between processes, as when a driver has mapped them");
    }
    return intact;
  }

  SingleCopy& owner_;
  Connection& sender_;
  base::RemoteAddress source_;
  base::Completion* released_;
  bool sender_is_reachable_ = true;
};

SingleCopy::SingleCopy(base::Scheduler& scheduler, btl::Dispatcher& dispatcher,
                       Connections& connections, SegmentHeader& own_segment_header,
                       std::size_t split_limit)
    : scheduler_{scheduler},
      dispatcher_{dispatcher},
      connections_{connections},
      own_segment_header_{own_segment_header},
      split_limit_{split_limit} {
  for (CooperativeCopy& copy : own_segment_header.copies) {
    free_copies_.push_back(&copy);
  }
  dispatcher.on(CmaRtsHeader::kind, [this](btl::Packet& packet) { on_rts(packet); });
  dispatcher.on(CooperateHeader::kind, [this](btl::Packet& packet) { on_cooperate(packet); });
  dispatcher.on(ReleaseHeader::kind, [this](btl::Packet& packet) { on_release(packet); });
}

bool SingleCopy::works_with(btl::Peer peer) {
  Connection& connection = connections_.to(peer);
  return connection.peer_can_read_us() && connection.memory().reachable();
}

void SingleCopy::send_rts(btl::Peer peer, btl::Header header, base::Bytes payload,
                          base::Completion& released) {
  const CmaRtsHeader rts{base::address_for_peer(payload.data()), &released, header.kind};
  connections_.to(peer).send(btl::header_of(rts), header.bytes);
}

// Connecting here leaves nothing that can fail to CmaPayload's destructor.
void SingleCopy::on_rts(const btl::Packet& packet) {
  const auto header = base::read_as<CmaRtsHeader>(packet.header);
  btl::Packet inner_packet{.source = packet.source,
                           .header = packet.payload,
                           .remote_payload = std::make_unique<CmaPayload>(
                               *this, connections_.to(packet.source), header)};
  dispatcher_.deliver(header.inner_kind, inner_packet);
}

void SingleCopy::on_cooperate(const btl::Packet& packet) {
  const auto request = base::read_as<CooperateHeader>(packet.header);
  scheduler_.detach(write_chunks(connections_.to(packet.source), request));
}

void SingleCopy::on_release(const btl::Packet& packet) {
  const auto header = base::read_as<ReleaseHeader>(packet.header);
  if (!header.sender_is_reachable) {
    connections_.to(packet.source).note_that_peer_cannot_read_us();
  }
  header.released->finish();
}

}  // namespace weft::btl_shm
