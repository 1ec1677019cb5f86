#include "pml/outgoing.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/task_group.hpp"
#include "datatype/copy.hpp"

namespace weft::pml {
namespace {

using datatype::Buffer;
using datatype::Scratch;

struct Pipeline {
  std::size_t piece_bytes;
  std::size_t depth;
};

// Device pieces are large because on a time-sliced GPU each round costs two context switches.
constexpr Pipeline device_pipeline{32 * base::mebibyte, 2};
constexpr Pipeline host_pipeline{btl::host_piece_bytes, 4};

// Answers one pull, by the method asked for or, where that cannot be had, by the next one.
class Feed {
 public:
  Feed(Channel& channel, Incoming* incoming) : channel_{channel}, incoming_{incoming} {}

  std::size_t bytes_sent() const { return bytes_sent_; }

  base::Task<> send(Buffer data, std::size_t offset, Method method) {
    if (method == Method::fragments) {
      co_await send_fragments(data, offset);
      co_return;
    }
    const bool on_device = method == Method::device_pieces;
    const Pipeline pipeline = on_device ? device_pipeline : host_pipeline;
    base::TaskGroup pieces{channel_.scheduler()};
    for (std::size_t start = 0; start < data.bytes; start += pipeline.piece_bytes) {
      co_await pieces.make_room(pipeline.depth);
      const Buffer piece = data.slice(start, std::min(pipeline.piece_bytes, data.bytes - start));
      pieces.start(on_device ? send_device_piece(piece, offset + start)
                             : send_host_piece(piece, offset + start));
    }
    co_await pieces.finish();
  }

 private:
  // For memory that a peer cannot map as it is: a pool's, say, or a strided face.
  base::Task<> send_device_piece(Buffer piece, std::size_t offset) {
    base::Semaphore::Permit permit{channel_.staging().device_pieces};
    co_await permit;
    if (const auto staging = Scratch::on_device(*piece.device, piece.bytes)) {
      co_await datatype::copy(staging->buffer(), piece);
      if (co_await offer(*channel_.route().device, staging->buffer(), offset,
                         Method::device_pieces)) {
        co_return;
      }
    }
    co_await send(piece, offset, Method::host_pieces);
  }

  base::Task<> send_host_piece(Buffer piece, std::size_t offset) {
    std::optional<base::Semaphore::Permit> permit;
    if (piece.device != nullptr) {
      co_await permit.emplace(channel_.staging().host_pieces);
    } else if (!piece.contiguous()) {
      co_await permit.emplace(channel_.staging().packed_pieces);
    }
    const btl::Route& route = channel_.route();
    if (piece.device != nullptr && route.device != nullptr) {
      if (co_await offer(*route.device, piece, offset, Method::host_pieces)) {
        co_return;
      }
    }
    Scratch staging;
    const Buffer on_host = Buffer::on_host(co_await bytes_on_host(piece, staging));
    if (!co_await offer(*route.packets, on_host, offset, Method::host_pieces)) {
      co_await send_fragments(on_host, offset);
    }
  }

  base::Task<> send_fragments(const Buffer& data, std::size_t offset) {
    const std::size_t most = channel_.route().packets->max_payload_bytes();
    for (std::size_t start = 0; start < data.bytes; start += most) {
      const Buffer fragment = data.slice(start, std::min(most, data.bytes - start));
      Scratch staging;
      const base::Bytes payload = co_await bytes_on_host(fragment, staging);
      co_await channel_.send_when_room(FragmentHeader{incoming_, offset + start}, payload);
      bytes_sent_ += payload.size();
    }
  }

  base::Task<bool> offer(btl::BulkTransport& transport, const Buffer& piece, std::size_t offset,
                         Method method) {
    const bool on_device = method == Method::device_pieces;
    Outgoing outgoing{channel_, piece};
    const PieceHeader header{
        incoming_, offset, outgoing.handshake(on_device ? Method::host_pieces : Method::fragments)};
    if (!outgoing.offer(transport, btl::header_of(header),
                        on_device ? btl::Via::any_memory : btl::Via::host_memory)) {
      co_return false;
    }
    bytes_sent_ += piece.bytes;
    co_await outgoing.conclude();
    co_return true;
  }

  Channel& channel_;
  Incoming* incoming_;
  std::size_t bytes_sent_ = 0;
};

base::Task<> answer(Outgoing& outgoing, PullHeader pull) {
  Feed feed{outgoing.channel, pull.incoming};
  const Buffer wanted = outgoing.data.slice(0, pull.bytes);
  try {
    outgoing.answered.throw_if_failed();
    co_await feed.send(wanted, 0, pull.method);
  } catch (...) {
    if (feed.bytes_sent() != pull.bytes) {
      outgoing.channel.send(LostPieceHeader{pull.incoming, pull.bytes - feed.bytes_sent()});
    }
    throw;
  }
}

}  // namespace

void Send::cancel() {
  if (outgoing_ != nullptr) {
    outgoing_->cancel();
  }
}

Outgoing::Outgoing(Channel& to, Buffer payload, Send* cancellable)
    : channel{to}, data{std::move(payload)}, request_{cancellable} {
  if (data.bytes > Handshake::most_bytes) {
    base::fail(MPI_ERR_COUNT, "a message of {} bytes is over the limit of {}", data.bytes,
               Handshake::most_bytes);
  }
  if (request_ != nullptr) {
    request_->outgoing_ = this;
  }
}

Outgoing::~Outgoing() {
  if (request_ != nullptr) {
    request_->outgoing_ = nullptr;
  }
}

Handshake Outgoing::handshake(Method fallback) {
  // g++ 12 cannot fill an enumeration's bit-field from a braced list.
  Handshake handshake{.outgoing = this, .bytes = data.bytes, .wants_answer = wants_answer};
  handshake.fallback = fallback;
  return handshake;
}

bool Outgoing::offer(btl::BulkTransport& transport, btl::Header header, btl::Via via) {
  offered = transport.offer(channel.peer(), header, data, via, released);
  return offered;
}

// A receiver that pulls keeps the offer until it has, so `wants_answer` is settled by the release.
base::Task<> Outgoing::conclude() {
  if (offered) {
    co_await released.settled();
  }
  if (wants_answer) {
    co_await answered.settled();
  }
  if (cancel_wanted_) {
    co_await cancel_replied_;
  }
  released.throw_if_failed();
  answered.throw_if_failed();
}

void Outgoing::allow_cancel(const Envelope& envelope) {
  envelope_ = envelope;
  if (std::exchange(cancel_wanted_, false)) {
    cancel();
  }
}

void Outgoing::cancel() {
  if (!std::exchange(cancel_wanted_, true) && envelope_) {
    channel.send(CancelHeader{*envelope_, this});
  }
}

void Outgoing::register_handlers(btl::Dispatcher& dispatcher) {
  dispatcher.on(PullHeader::kind, [](btl::Packet& packet) {
    const auto pull = base::read_as<PullHeader>(packet.header);
    pull.outgoing->on_pull(pull);
  });
  dispatcher.on(CancelReplyHeader::kind, [](btl::Packet& packet) {
    const auto reply = base::read_as<CancelReplyHeader>(packet.header);
    reply.outgoing->on_cancel_reply(reply);
  });
}

void Outgoing::on_pull(const PullHeader& pull) {
  wants_answer = true;
  was_pulled_ = true;
  channel.scheduler().start(answer(*this, pull), answered);
}

void Outgoing::on_cancel_reply(const CancelReplyHeader& reply) {
  const bool awaits_match = wants_answer && !was_pulled_;
  if (reply.result == CancelResult::dropped ||
      (reply.result == CancelResult::mailbox_closed && awaits_match)) {
    request_->status.cancelled = true;
    answered.finish();
  }
  cancel_replied_.finish();
}

base::Task<base::Bytes> bytes_on_host(const Buffer& data, Scratch& staging) {
  if (data.is_host_span() || data.bytes == 0) {
    co_return data.span();
  }
  staging = Scratch::on_host_for(data, data.bytes);
  co_await datatype::copy(staging.buffer(), data);
  co_return staging.buffer().span();
}

}  // namespace weft::pml
