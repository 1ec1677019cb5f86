#include "btl_ucx/arrivals.hpp"

#include <utility>

#include "base/completion.hpp"
#include "base/fields.hpp"

namespace weft::btl_ucx {
namespace {

class RendezvousOffer final : public btl::Offer {
 public:
  RendezvousOffer(Operations& operations, HeldData descriptor, std::size_t bytes,
                  OfferTraits traits, bool sender_supports_cuda)
      : operations_{operations},
        descriptor_{std::move(descriptor)},
        bytes_{bytes},
        traits_{traits},
        sender_supports_cuda_{sender_supports_cuda} {}

  base::Task<bool> fetch(datatype::Buffer destination) override {
    // UCX asserts that the buffer is large enough, so a truncated message must come another way.
    if (!descriptor_ || destination.bytes != bytes_ ||
        !worker().can_address(destination, sender_supports_cuda_)) {
      co_return false;
    }
    const bool needs_cuda = traits_.is_on_device || destination.device != nullptr;
    if (needs_cuda && !may_call_cuda(bytes_, traits_.sender_may_be_parked)) {
      co_return false;
    }
    base::Completion received;
    start_receiving(destination, received);
    co_await received;
    // UCX never does this, and a peer's GPU may be the next to read the buffer.
    if (destination.device != nullptr) {
      destination.device->flush_remote_writes();
    }
    co_return true;
  }

 private:
  const Worker& worker() const { return *descriptor_.get_deleter().worker; }

  void start_receiving(const datatype::Buffer& destination, base::Completion& received) {
    auto operation = std::make_unique<Operation>(operations_, destination.device, &received);
    const ucp_request_param_t parameters = operation->for_receive();
    ucs_status_ptr_t result = Operations::in_context(destination.device, [&] {
      return worker().ucx().am_receive_data(worker().handle(), descriptor_.release(),
                                            destination.address, bytes_, &parameters);
    });
    operations_.track(std::move(operation), result);
  }

  Operations& operations_;
  HeldData descriptor_;
  std::size_t bytes_;
  OfferTraits traits_;
  bool sender_supports_cuda_;
};

}  // namespace

struct Arrivals::Arrival : base::Pooled {
  Prefix prefix{};
  std::size_t header_bytes = 0;
  std::array<std::byte, btl::max_header_bytes> header;
  base::Bytes payload;  // In one of the next two.
  HeldData held;
  std::vector<std::byte> copy;
  std::size_t offered_bytes = 0;  // If not 0, `held` is the descriptor of a rendezvous.
};

Arrivals::Arrivals(const Worker& worker, Operations& operations, boot::Directory& directory,
                   const btl::Dispatcher& dispatcher, ConnectBack connect_back)
    : worker_{worker},
      operations_{operations},
      directory_{directory},
      dispatcher_{dispatcher},
      connect_back_{std::move(connect_back)} {
  const ucp_am_handler_param_t handler{
      .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                    UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
      .id = active_message_id,
      .flags = UCP_AM_FLAG_WHOLE_MSG,
      .cb = on_message,
      .arg = this};
  worker.check(worker.ucx().set_am_handler(worker.handle(), &handler), "receive active messages");
}

Arrivals::~Arrivals() = default;

// The header lasts only for this call. So does the data, unless UCX says that it may be held.
ucs_status_t Arrivals::on_message(void* self, const void* header, std::size_t header_bytes,
                                  void* data, std::size_t data_bytes,
                                  const ucp_am_recv_param_t* parameters) noexcept {
  if (header_bytes < sizeof(Prefix) || header_bytes > sizeof(Prefix) + btl::max_header_bytes) {
    return UCS_OK;
  }
  auto& arrivals = *static_cast<Arrivals*>(self);
  const base::Bytes whole_header{static_cast<const std::byte*>(header), header_bytes};
  const auto prefix = base::read_as<Prefix>(whole_header);
  const base::Bytes own_header = whole_header.subspan(sizeof(Prefix));
  const bool is_offer = (parameters->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
  const bool may_hold = is_offer || (parameters->recv_attr & UCP_AM_RECV_ATTR_FLAG_DATA) != 0;
  const base::Bytes payload{static_cast<const std::byte*>(data), is_offer ? 0 : data_bytes};
  if (!may_hold && arrivals.deliver_in_place(prefix, own_header, payload)) {
    return UCS_OK;
  }

  auto arrival = std::make_unique_for_overwrite<Arrival>();
  arrival->prefix = prefix;
  arrival->header_bytes = own_header.size();
  base::copy_bytes(arrival->header.data(), own_header);
  arrival->offered_bytes = is_offer ? data_bytes : 0;
  const bool holds = may_hold && data_bytes != 0;
  if (holds) {
    arrival->held = HeldData{data, ReleaseData{&arrivals.worker_}};
    arrival->payload = payload;
  } else {
    arrival->copy.assign(payload.begin(), payload.end());
    arrival->payload = arrival->copy;
  }
  arrivals.fresh_.push_back(std::move(arrival));
  return holds ? UCS_INPROGRESS : UCS_OK;
}

// TCP lends its buffer only for the callback, so to queue its messages would cost a copy of each.
bool Arrivals::deliver_in_place(const Prefix& prefix, base::Bytes header,
                                base::Bytes payload) noexcept {
  if (!may_deliver_in_place_ || !fresh_.empty()) {
    return false;
  }
  Source& source = sources_[prefix.sender];
  if (source.endpoint == nullptr || prefix.number != source.next_number || !source.early.empty()) {
    return false;
  }
  ++source.next_number;
  may_deliver_in_place_ = false;
  try {
    btl::Packet packet{.source = source.endpoint->peer(), .header = header, .payload = payload};
    dispatcher_.deliver(prefix.kind, packet);
    may_deliver_in_place_ = true;
  } catch (...) {
    failure_ = std::current_exception();
  }
  return true;
}

int Arrivals::progress() {
  may_deliver_in_place_ = true;
  const int events = operations_.progress();
  may_deliver_in_place_ = false;
  if (failure_) {
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
  return events + deliver_queued();
}

int Arrivals::deliver_queued() {
  // By index, in case UCX calls back while a handler sends.
  std::size_t taken = 0;
  while (taken < fresh_.size()) {
    take(std::move(fresh_[taken++]));
  }
  fresh_.clear();
  return static_cast<int>(taken);
}

void Arrivals::take(std::unique_ptr<Arrival> arrival) {
  Source& source = sources_[arrival->prefix.sender];
  const std::uint32_t number = arrival->prefix.number;
  if (number != source.next_number) {
    source.early.emplace(number, std::move(arrival));
    return;
  }
  deliver_next(source, *arrival);
  while (const auto next = source.early.extract(source.next_number)) {
    deliver_next(source, *next.mapped());
  }
}

void Arrivals::deliver_next(Source& source, Arrival& arrival) {
  ++source.next_number;
  const base::Bytes header{arrival.header.data(), arrival.header_bytes};
  if (source.endpoint == nullptr) {
    const boot::ProcessName name{base::text_of(arrival.payload),
                                 base::read_as<std::uint32_t>(header)};
    source.endpoint = &connect_back_(directory_.peer_named(name));
    return;
  }
  btl::Packet packet{
      .source = source.endpoint->peer(), .header = header, .payload = arrival.payload};
  if (arrival.offered_bytes != 0) {
    packet.offer = std::make_unique<RendezvousOffer>(operations_, std::move(arrival.held),
                                                     arrival.offered_bytes, arrival.prefix.offer,
                                                     source.endpoint->peer_supports_cuda());
  }
  dispatcher_.deliver(arrival.prefix.kind, packet);
}

}  // namespace weft::btl_ucx
