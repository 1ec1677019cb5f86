// The sender's half of a rendezvous: it keeps the payload at hand until the receiver has it.
#pragma once

#include <optional>

#include "base/async/completion.hpp"
#include "base/async/task.hpp"
#include "base/immovable.hpp"
#include "btl/transport.hpp"
#include "datatype/buffer.hpp"
#include "pml/endpoint.hpp"
#include "pml/request.hpp"
#include "pml/wire.hpp"

namespace weft::pml {

struct RendezvousSend : base::Immovable {
  RendezvousSend(Endpoint& to, datatype::Buffer payload, Send* cancellable = nullptr);
  ~RendezvousSend();

  RtsInfo rts_info(PipelineKind fallback);

  // Sends the header with a remote payload. False if the transport declines.
  bool send_rts(btl::RendezvousTransport& transport, btl::Header header,
                btl::AllowedMemory allowed_memory);

  // Ends when the receiver and the transport have no more use for the payload or for this object.
  base::Task<> wait_for_receiver();

  // A cancel must follow the envelope, so one that comes earlier is kept until this is called.
  void allow_cancel(const Envelope& envelope);
  void cancel();

  static void register_handlers(btl::Dispatcher& dispatcher);

  Endpoint& endpoint;
  datatype::Buffer data;
  bool has_remote_payload = false;
  bool needs_ack = false;
  base::Completion released;
  base::Completion acked;

 private:
  void on_cts(const CtsHeader& cts);
  void on_cancel_reply(const CancelReplyHeader& reply);

  Send* request_;
  std::optional<Envelope> envelope_;
  bool has_cts_ = false;
  bool cancel_wanted_ = false;
  base::Completion cancel_replied_;
};

}  // namespace weft::pml
