#include "btl_self/self_transport.hpp"

#include <memory>
#include <utility>

#include "datatype/copy/copy.hpp"

namespace weft::btl_self {
namespace {

constexpr std::size_t largest_payload = 64 * base::kibibyte;
constexpr std::size_t queue_limit = base::mebibyte;

}  // namespace

class SelfTransport::LocalPayload final : public btl::RemotePayload {
 public:
  LocalPayload(SelfTransport& transport, datatype::Buffer payload, base::Completion& released)
      : transport_{transport}, payload_{std::move(payload)}, released_{released} {}

  // At teardown the sender may be gone already, so only progress() touches its completion.
  ~LocalPayload() override { transport_.released_.push_back(&released_); }

  base::Task<bool> get(datatype::Buffer destination) override {
    const datatype::Buffer source = payload_.slice(0, destination.bytes);
    co_await datatype::copy(destination, source);
    co_return true;
  }

 private:
  SelfTransport& transport_;
  datatype::Buffer payload_;
  base::Completion& released_;
};

std::size_t SelfTransport::max_payload_bytes() const {
  return largest_payload;
}

bool SelfTransport::try_send(btl::Peer /*peer*/, btl::Header header, base::Bytes payload) {
  if (queued_bytes_ >= queue_limit) {
    return false;
  }
  enqueue(btl::StoredPacket{header, payload});
  return true;
}

void SelfTransport::send(btl::Peer /*peer*/, btl::Header header) {
  enqueue(btl::StoredPacket{header});
}

bool SelfTransport::send_rts(btl::Peer /*peer*/, btl::Header header,
                             const datatype::Buffer& payload, btl::AllowedMemory /*allowed_memory*/,
                             base::Completion& released) {
  enqueue(btl::StoredPacket{header, {}, std::make_unique<LocalPayload>(*this, payload, released)});
  return true;
}

void SelfTransport::enqueue(btl::StoredPacket packet) {
  packets_.push_back(std::move(packet));
  queued_bytes_ += packets_.back().footprint();
}

// What the handlers send stays queued.
int SelfTransport::deliver_queued() {
  const std::size_t count = packets_.size();
  for (std::size_t left = count; left > 0; --left) {
    btl::StoredPacket packet = std::move(packets_.front());
    packets_.pop_front();
    queued_bytes_ -= packet.footprint();
    packet.deliver(dispatcher_, self_);
  }
  return static_cast<int>(count);
}

int SelfTransport::progress() {
  if (idle()) {
    return 0;
  }

  // Packets and then their replies: programs expect one test to settle a cancelled send to self.
  int events = deliver_queued();
  events += deliver_queued();
  for (; !released_.empty(); ++events) {
    base::Completion* completion = released_.back();
    released_.pop_back();
    completion->finish();
  }
  return events;
}

std::optional<int> SelfTransport::arm_doorbell() {
  return idle() ? std::optional{-1} : std::nullopt;
}

}  // namespace weft::btl_self
