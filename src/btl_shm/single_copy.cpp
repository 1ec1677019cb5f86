#include "btl_shm/single_copy.hpp"

#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "base/slow_path.hpp"

namespace weft::btl_shm {
namespace {

// The offered packet's own header travels as the payload.
struct OfferHeader {
  static constexpr auto kind = btl::PacketKind::shm_offer;
  RemoteAddress payload;
  base::Completion* released;
  btl::PacketKind offered_kind;
};

struct HelpHeader {
  static constexpr auto kind = btl::PacketKind::shm_help;
  RemoteAddress source;
  RemoteAddress destination;
  std::uint64_t bytes;
  std::uint32_t transfer;
  Transfer::Generation generation;
};

struct ReleaseHeader {
  static constexpr auto kind = btl::PacketKind::shm_release;
  base::Completion* released;
  bool sender_is_reachable;
};

// A long copy lets the rest of the engine run between its shares. It holds no claim meanwhile: this
// process may go off to compute, and the other must then be able to finish.
base::Task<> pause_if_long(const Shares& shares) {
  bool go_on = shares.count() <= 2;
  co_await base::until([&] { return std::exchange(go_on, true); });
}

base::Task<> write_shares(Connection& receiver, HelpHeader job) {
  const Shares shares{job.bytes};
  // Our own address has come back.
  const auto* source = reinterpret_cast<const std::byte*>(job.source);
  Transfer& transfer = receiver.lobby().transfers.at(job.transfer);

  while (const std::optional<std::size_t> share = transfer.claim_back(job.generation)) {
    const std::size_t offset = shares.offset_of(*share);
    const bool written = receiver.memory().write(job.destination + offset,
                                                 {source + offset, shares.bytes_of(*share)});
    transfer.settle(written);
    if (!written) {
      break;
    }
    co_await pause_if_long(shares);
  }
}

}  // namespace

// A record in the lobby if one is free; otherwise one that no sender sees.
class SingleCopy::TransferLease : base::Immovable {
 public:
  explicit TransferLease(SingleCopy& owner) : owner_{owner} {
    if (!owner.free_transfers_.empty()) {
      shared_ = owner.free_transfers_.back();
      owner.free_transfers_.pop_back();
    } else {
      unshared_ = std::make_unique<Transfer>();
    }
  }

  ~TransferLease() {
    if (is_shared()) {
      shared_->close();
      owner_.free_transfers_.push_back(shared_);
    }
  }

  bool is_shared() const { return shared_ != nullptr; }
  Transfer& transfer() const { return is_shared() ? *shared_ : *unshared_; }

  std::uint32_t index() const {
    return static_cast<std::uint32_t>(shared_ - owner_.own_lobby_.transfers.data());
  }

 private:
  SingleCopy& owner_;
  Transfer* shared_ = nullptr;
  std::unique_ptr<Transfer> unshared_;
};

class SingleCopy::RemoteOffer final : public btl::Offer {
 public:
  RemoteOffer(SingleCopy& owner, Connection& sender, const OfferHeader& header)
      : owner_{owner}, sender_{sender}, source_{header.payload}, released_{header.released} {}

  ~RemoteOffer() override {
    sender_.send(btl::header_of(ReleaseHeader{released_, sender_is_reachable_}));
  }

  base::Task<bool> fetch(datatype::Buffer destination) override {
    sender_is_reachable_ = sender_.memory().reachable();
    if (!sender_is_reachable_ || !destination.is_host_span()) {
      co_return false;
    }
    if (destination.bytes <= owner_.split_limit_) {
      co_return read(destination.span(), 0, destination.bytes);
    }
    co_return co_await read_in_shares(destination.span(), Shares{destination.bytes});
  }

 private:
  base::Task<bool> read_in_shares(base::MutableBytes destination, Shares shares) {
    const TransferLease lease{owner_};
    Transfer& transfer = lease.transfer();
    const Transfer::Generation generation = transfer.open(shares.count());
    if (lease.is_shared()) {
      sender_.send(btl::header_of(HelpHeader{source_, address_for_peer(destination.data()),
                                             destination.size(), lease.index(), generation}));
    }

    bool intact = true;
    for (std::optional<std::size_t> share = 0; share; share = transfer.claim_front()) {
      const std::size_t offset = shares.offset_of(*share);
      intact = read(destination, offset, shares.bytes_of(*share));
      if (!intact) {
        break;
      }
      co_await pause_if_long(shares);
    }

    // Even after a failure: the sender must be out of the buffer before anybody else uses it.
    const std::size_t senders_first = transfer.close();
    co_await base::until([&] { return transfer.settled() == shares.count() - senders_first; });
    if (intact && transfer.sender_failed()) {
      const std::size_t offset = shares.offset_of(senders_first);
      intact = read(destination, offset, destination.size() - offset);
    }
    co_return intact;
  }

  bool read(base::MutableBytes destination, std::size_t offset, std::size_t bytes) {
    const bool intact = sender_.memory().read(destination.subspan(offset, bytes), source_ + offset);
    if (!intact && errno == EFAULT) {
      base::announce(base::SlowPath::unreadable_pages,
                     "large host messages take extra copies, because the kernel will not copy a "
                     "buffer's pages between processes, as when a driver has mapped them");
    }
    return intact;
  }

  SingleCopy& owner_;
  Connection& sender_;
  RemoteAddress source_;
  base::Completion* released_;
  bool sender_is_reachable_ = true;
};

SingleCopy::SingleCopy(base::Scheduler& scheduler, btl::Dispatcher& dispatcher,
                       Connections& connections, Lobby& own_lobby, std::size_t split_limit)
    : scheduler_{scheduler},
      dispatcher_{dispatcher},
      connections_{connections},
      own_lobby_{own_lobby},
      split_limit_{split_limit} {
  for (Transfer& transfer : own_lobby.transfers) {
    free_transfers_.push_back(&transfer);
  }
  dispatcher.on(OfferHeader::kind, [this](btl::Packet& packet) { on_offer(packet); });
  dispatcher.on(HelpHeader::kind, [this](btl::Packet& packet) { on_help(packet); });
  dispatcher.on(ReleaseHeader::kind, [this](btl::Packet& packet) { on_release(packet); });
}

bool SingleCopy::works_with(btl::Peer peer) {
  Connection& connection = connections_.to(peer);
  return connection.peer_can_read_us() && connection.memory().reachable();
}

void SingleCopy::offer(btl::Peer peer, btl::Header header, base::Bytes payload,
                       base::Completion& released) {
  const OfferHeader offer{address_for_peer(payload.data()), &released, header.kind};
  connections_.to(peer).send(btl::header_of(offer), header.bytes);
}

// Connecting here leaves nothing that can fail to the offer's destructor.
void SingleCopy::on_offer(const btl::Packet& packet) {
  const auto header = base::read_as<OfferHeader>(packet.header);
  btl::Packet offered{
      .source = packet.source,
      .header = packet.payload,
      .offer = std::make_unique<RemoteOffer>(*this, connections_.to(packet.source), header)};
  dispatcher_.deliver(header.offered_kind, offered);
}

void SingleCopy::on_help(const btl::Packet& packet) {
  const auto job = base::read_as<HelpHeader>(packet.header);
  scheduler_.detach(write_shares(connections_.to(packet.source), job));
}

void SingleCopy::on_release(const btl::Packet& packet) {
  const auto header = base::read_as<ReleaseHeader>(packet.header);
  if (!header.sender_is_reachable) {
    connections_.to(packet.source).note_that_peer_cannot_read_us();
  }
  header.released->finish();
}

}  // namespace weft::btl_shm
