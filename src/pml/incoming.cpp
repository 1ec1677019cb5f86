#include "pml/incoming.hpp"

#include <algorithm>
#include <utility>

#include "base/completion.hpp"
#include "base/memcheck.hpp"
#include "datatype/copy.hpp"
#include "datatype/scratch.hpp"

namespace weft::pml {

using datatype::Buffer;
using datatype::Scratch;

// A pull in progress. Its parts come in any order, and it ends when each is written or lost.
struct Incoming {
  Channel& channel;
  Buffer destination;
  std::size_t missing = destination.bytes;
  base::Completion filled;

  void account_for(std::size_t bytes) {
    missing -= bytes;
    if (missing == 0) {
      filled.finish();
    }
  }

  base::Task<> fill(std::size_t bytes, base::Task<> writing) {
    try {
      co_await writing;
    } catch (...) {
      filled.set_error(base::current_error());
    }
    account_for(bytes);
  }

  void on_piece(const PieceHeader& piece, btl::Packet& packet) {
    const std::size_t bytes = piece.handshake.bytes;
    channel.scheduler().detach(
        fill(bytes, receive_payload(channel, destination.slice(piece.offset, bytes),
                                    piece.handshake, std::move(packet.offer))));
  }

  void on_fragment(const FragmentHeader& fragment, btl::Packet& packet) {
    const std::size_t bytes = packet.payload.size();
    channel.scheduler().detach(
        fill(bytes, write_payload(destination.slice(fragment.offset, bytes), packet.payload)));
  }

  void on_lost_piece(const LostPieceHeader& lost, btl::Packet& /*packet*/) {
    filled.set_error(base::Error{MPI_ERR_OTHER, "the sender failed while reading its buffer"});
    account_for(lost.bytes);
  }
};

namespace {

// A transport that cannot write the destination may still be able to write plain host memory.
base::Task<bool> fetch_through_host(btl::Offer& offer, const Buffer& destination) {
  if (destination.is_host_span() || destination.bytes > btl::host_piece_bytes) {
    co_return false;
  }
  const Scratch staging = Scratch::on_host_for(destination, destination.bytes);
  if (!co_await offer.fetch(staging.buffer())) {
    co_return false;
  }
  base::mark_initialized(staging.buffer().span());
  co_await datatype::copy(destination, staging.buffer());
  co_return true;
}

template <class Fields>
void route_to_incoming(btl::Dispatcher& dispatcher,
                       void (Incoming::*handle)(const Fields&, btl::Packet&)) {
  dispatcher.on(Fields::kind, [handle](btl::Packet& packet) {
    const auto fields = base::read_as<Fields>(packet.header);
    (fields.incoming->*handle)(fields, packet);
  });
}

}  // namespace

base::Task<> receive_payload(Channel& channel, Buffer destination, Handshake handshake,
                             std::unique_ptr<btl::Offer> offer) {
  bool complete = destination.bytes == 0;
  try {
    if (!complete && offer) {
      complete = co_await offer->fetch(destination);
      if (complete && destination.is_host_span()) {
        base::mark_initialized(destination.span());
      }
    }
    if (!complete && offer) {
      complete = co_await fetch_through_host(*offer, destination);
    }
  } catch (...) {
    acknowledge(channel, handshake);
    throw;
  }
  if (complete) {
    acknowledge(channel, handshake);
    co_return;
  }

  const Method best = destination.device != nullptr ? Method::device_pieces : Method::host_pieces;
  Incoming incoming{channel, destination};
  channel.send(PullHeader{handshake.outgoing, &incoming, destination.bytes,
                          std::max(best, Method{handshake.fallback})});
  co_await incoming.filled;
}

base::Task<> write_payload(Buffer destination, base::Bytes payload) {
  if (destination.device == nullptr) {
    datatype::copy_on_host(destination, Buffer::on_host(payload));
  } else if (!payload.empty()) {
    const Scratch staging = Scratch::on_host_for(destination, payload.size());
    base::copy_bytes(staging.buffer().address, payload);
    co_await datatype::copy(destination, staging.buffer());
  }
}

void acknowledge(Channel& channel, const Handshake& handshake) {
  if (handshake.wants_answer) {
    channel.send(PullHeader{handshake.outgoing, nullptr, 0, Method::fragments});
  }
}

void register_piece_handlers(btl::Dispatcher& dispatcher) {
  route_to_incoming(dispatcher, &Incoming::on_piece);
  route_to_incoming(dispatcher, &Incoming::on_fragment);
  route_to_incoming(dispatcher, &Incoming::on_lost_piece);
}

}  // namespace weft::pml
