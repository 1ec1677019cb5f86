#include "pml/sender.hpp"

#include <memory>
#include <optional>
#include <utility>

#include "base/cpu.hpp"
#include "base/slow_path.hpp"
#include "datatype/copy.hpp"
#include "datatype/scratch.hpp"
#include "gpu/context.hpp"
#include "gpu/courier.hpp"
#include "gpu/parking.hpp"
#include "pml/checksum.hpp"
#include "pml/outgoing.hpp"
#include "profile/counters.hpp"

namespace weft::pml {
namespace {

// Brings a small payload down from the GPU, so that it can go with its envelope.
class Download : base::Immovable {
 public:
  // Makes the copy the message's data. It gives way to later messages if CUDA holds up the
  // copy, because a parked stream may need one of those.
  base::Task<> attempt(Outgoing& outgoing, const base::Semaphore::Permit& turn) {
    datatype::Buffer& data = outgoing.data;
    if (data.device == nullptr || data.bytes == 0 || copy_) {
      co_return;
    }
    const gpu::Courier& courier = data.device->courier();
    copy_ = std::make_shared<Copy>(datatype::Scratch::on_host_for(data, data.bytes));
    outgoing.channel.scheduler().detach(make(copy_, data));
    co_await base::until([&] {
      return !is_under_way() || (!turn.is_last() && (courier.is_behind() || is_stuck_in_queue()));
    });
    if (!is_under_way()) {
      copy_->made.throw_if_failed();
      data = datatype::Buffer::on_host(copy_->staging.buffer().span());
    }
  }

  // One that has given way still reads the program's buffer.
  bool is_under_way() const { return copy_ && !copy_->made.done(); }

 private:
  struct Copy {
    explicit Copy(datatype::Scratch memory) : staging{std::move(memory)} {}

    datatype::Scratch staging;
    base::Completion made;
  };

  // Streams share the GPU's hardware queues, so a copy can be behind a parked stream's wait. Only
  // the time that it takes shows that.
  bool is_stuck_in_queue() {
    if (!gpu::Parking::anywhere()) {
      return false;
    }
    if (!deadline_) {
      deadline_ = base::now() + gpu::Courier::patience;
    }
    if (base::now() < *deadline_) {
      return false;
    }
    base::announce(base::SlowPath::blocked_cuda,
                   "a transfer of device memory is held up, because CUDA has queued it behind an "
                   "enqueued call that waits");
    return true;
  }

  static base::Task<> make(std::shared_ptr<Copy> copy, datatype::Buffer from) {
    try {
      co_await datatype::copy(copy->staging.buffer(), from);
    } catch (...) {
      copy->made.set_error(base::current_error());
    }
    copy->made.finish();
  }

  std::shared_ptr<Copy> copy_;
  std::optional<base::Nanoseconds> deadline_;
};

// Sends the envelope with the payload, or with an offer of it. False if neither can be done.
base::Task<bool> send_with_payload(Outgoing& outgoing, const Envelope& envelope, Download& download,
                                   const base::Semaphore::Permit& turn) {
  Channel& channel = outgoing.channel;
  const btl::Route& route = channel.route();
  const datatype::Buffer& data = outgoing.data;
  const RendezvousHeader rendezvous{envelope, outgoing.handshake(Method::host_pieces)};

  if (data.bytes != 0 && data.device != nullptr && route.device != nullptr &&
      outgoing.offer(*route.device, btl::header_of(rendezvous), btl::Via::any_memory)) {
    co_return true;
  }
  if (data.bytes == 0 && outgoing.wants_answer) {
    co_return false;
  }
  if (channel.can_send_inline(data.bytes)) {
    if (data.device != nullptr && data.bytes != 0) {
      co_await download.attempt(outgoing, turn);
      if (data.device != nullptr) {
        co_return false;
      }
    }
    datatype::Scratch staging;
    const base::Bytes payload = co_await bytes_on_host(data, staging);
    if (outgoing.wants_answer || channel.checks(data.bytes)) {
      co_await channel.send_when_room(rendezvous, payload);
    } else {
      co_await channel.send_when_room(EagerHeader{envelope}, payload);
    }
    channel.spend_credit(data.bytes);
    co_return true;
  }
  // A small message that lacks credit is not offered: an offer can cost its receiver more to hold.
  co_return data.bytes > channel.eager_limit() &&
      outgoing.offer(*route.packets, btl::header_of(rendezvous), btl::Via::any_memory);
}

}  // namespace

base::Task<> send_message(Channel& channel, Envelope envelope, datatype::Buffer data, SendMode mode,
                          Send* request) {
  Outgoing outgoing{channel, std::move(data), request};
  outgoing.wants_answer = mode == SendMode::synchronous;
  Download download;
  {
    base::Semaphore::Permit turn{channel.line()};
    bool sent = false;
    try {
      if (channel.checks(outgoing.data.bytes)) {
        const Checksum checksum = co_await checksum_of(outgoing.data);
        co_await turn;
        channel.send(ChecksumHeader{checksum});
      }
      // Messages that will go inline come down from the GPU side by side, while they wait in line.
      if (outgoing.data.device != nullptr && channel.route().device == nullptr &&
          channel.can_send_inline(outgoing.data.bytes)) {
        co_await download.attempt(outgoing, turn);
      }
      co_await turn;
      sent = co_await send_with_payload(outgoing, envelope, download, turn);
    } catch (...) {
      // The envelope still goes, so that the receive fails too and does not wait for ever.
      outgoing.answered.set_error(base::current_error());
    }
    if (!sent) {
      co_await turn;
      const bool stays_on_device = outgoing.data.device != nullptr && channel.route().device;
      outgoing.wants_answer = true;
      channel.send(RendezvousHeader{
          envelope,
          outgoing.handshake(stays_on_device ? Method::device_pieces : Method::host_pieces)});
    }
  }
  if (outgoing.offered || outgoing.wants_answer) {
    outgoing.allow_cancel(envelope);
    co_await base::until([&] { return !download.is_under_way(); });
    co_await outgoing.conclude();

    // A transport may release the buffer without a packet that the traffic meter could see.
    if (profile::measuring()) {
      profile::note_waiting_for(boot::index_of(channel.peer()));
    }
  }
}

}  // namespace weft::pml
