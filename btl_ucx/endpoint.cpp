#include "btl_ucx/endpoint.hpp"

#include <cstdio>
#include <memory>
#include <utility>

#include "base/error.hpp"
#include "base/serializer.hpp"
#include "btl_ucx/info_parser.hpp"
#include "gpu/pending_stream_wait.hpp"

namespace weft::btl_ucx {
namespace {

constexpr std::size_t queue_limit_per_peer = base::mebibyte;
constexpr std::size_t queue_limit = 32 * base::mebibyte;

}  // namespace

// UCX may read a header and a payload at any time until the send ends, so it is given copies.
class Endpoint::Message final : public Operation {
 public:
  Message(Endpoint& endpoint, btl::Header header, base::Bytes payload, gpu::Context* device,
          base::Completion* completion)
      : Operation{endpoint.state_.operations, device, completion},
        endpoint_{endpoint},
        header_bytes_{sizeof(AmHeader) + header.bytes.size()},
        bytes_{static_cast<std::byte*>(base::allocate_block(header_bytes_ + payload.size())),
               header_bytes_ + payload.size()},
        footprint_{completion == nullptr ? sizeof(Message) + bytes_.size() : 0} {
    const RendezvousTraits traits{device != nullptr, gpu::PendingStreamWait::exists_or_upcoming()};
    const AmHeader am_header{endpoint.state_.id, endpoint.next_number_++, header.kind, traits};
    base::copy_bytes(bytes_.data(), base::bytes_of(am_header));
    base::copy_bytes(bytes_.data() + sizeof am_header, header.bytes);
    base::copy_bytes(bytes_.data() + header_bytes_, payload);
    endpoint_.queued_bytes_ += footprint_;
    endpoint_.state_.queued_bytes += footprint_;
  }

  ~Message() override {
    endpoint_.queued_bytes_ -= footprint_;
    endpoint_.state_.queued_bytes -= footprint_;
    base::free_block(bytes_.data(), bytes_.size());
  }

  base::Bytes header() const { return bytes_.first(header_bytes_); }
  base::Bytes payload() const { return bytes_.subspan(header_bytes_); }

 private:
  // The peer would wait for ever for this number, so a message that fails ends the connection.
  void on_failure(const char* reason) override { endpoint_.fail(reason); }

  Endpoint& endpoint_;
  std::size_t header_bytes_;
  base::MutableBytes bytes_;

  // Zero for an RTS, which lasts until its receive is posted and must keep no packet out.
  std::size_t footprint_;
};

void Endpoint::connect(base::Bytes address, bool watched, const std::function<bool()>& await_host) {
  const auto on_failure = [](void* argument, ucp_ep_h /*handle*/, ucs_status_t status) noexcept {
    auto& endpoint = *static_cast<Endpoint*>(argument);
    endpoint.fail(endpoint.state_.worker.ucx().status_string(status));
  };
  const ucp_ep_params_t parameters{
      .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                    UCP_EP_PARAM_FIELD_ERR_HANDLER,
      .address = reinterpret_cast<const ucp_address_t*>(address.data()),
      .err_mode = watched ? UCP_ERR_HANDLING_MODE_PEER : UCP_ERR_HANDLING_MODE_NONE,
      .err_handler = {.cb = on_failure, .arg = this}};

  const Library& ucx = state_.worker.ucx();
  ucs_status_t status = ucx.ep_create(state_.worker.handle(), &parameters, &handle_);
  if (status != UCS_OK && await_host()) {
    status = ucx.ep_create(state_.worker.handle(), &parameters, &handle_);
  }
  if (status != UCS_OK) {
    fail(base::format("{}; check UCX_TLS and UCX_NET_DEVICES", ucx.status_string(status)));
  }
  send({.bytes = base::bytes_of(state_.name.rank)}, base::bytes_of_text(state_.name.job));
}

void Endpoint::fail(std::string reason) {
  if (!std::exchange(failed_, true)) {
    state_.errors.push_back({peer_, std::move(reason)});
  }
}

// Peers that are slow to read cannot use up the room for one that is not.
bool Endpoint::has_room() const {
  return failed_ || queued_bytes_ == 0 ||
         (queued_bytes_ < queue_limit_per_peer && state_.queued_bytes < queue_limit);
}

void Endpoint::send(btl::Header header, base::Bytes payload) {
  if (failed_) {
    return;
  }
  auto message = std::make_unique<Message>(*this, header, payload, nullptr, nullptr);
  const auto copy = datatype::Buffer::on_host(message->payload());
  post(std::move(message), copy, UCP_AM_SEND_FLAG_EAGER);
}

void Endpoint::send_rts(btl::Header header, const datatype::Buffer& payload,
                        base::Completion& released) {
  post(std::make_unique<Message>(*this, header, base::Bytes{}, payload.device, &released), payload,
       UCP_AM_SEND_FLAG_RNDV);
}

void Endpoint::post(std::unique_ptr<Message> message, const datatype::Buffer& payload,
                    std::uint32_t flags) {
  ucp_request_param_t parameters = message->for_send();
  parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
  parameters.flags = flags;
  // Without this, UCX sends even one byte over TCP by its protocol for zero copies.
  if (flags == UCP_AM_SEND_FLAG_EAGER) {
    parameters.op_attr_mask |= UCP_OP_ATTR_FLAG_FAST_CMPL;
  }

  const Library& ucx = state_.worker.ucx();
  const base::Bytes header = message->header();
  ucs_status_ptr_t result = Operations::in_context(payload.device, [&] {
    return ucx.am_send(handle_, active_message_id, header.data(), header.size(), payload.address,
                       payload.bytes, &parameters);
  });
  state_.operations.track(std::move(message), result);
}

void Endpoint::start_closing(base::Completion& closed) {
  if (std::exchange(failed_, true)) {
    closed.finish();
    return;
  }
  auto operation = std::make_unique<Operation>(state_.operations, nullptr, &closed);
  const ucp_request_param_t parameters = operation->for_send();
  state_.operations.track(std::move(operation), state_.worker.ucx().ep_close(handle_, &parameters));
}

std::vector<std::string> Endpoint::transports() const {
  if (failed_) {
    return {};
  }
  return transports_of_lanes(text_printed_by(
      [this](std::FILE* stream) { state_.worker.ucx().ep_print_info(handle_, stream); }));
}

}  // namespace weft::btl_ucx
