// Starts a message on its way: chooses its protocol, and sends its envelope in order.
#pragma once

#include "base/async/task.hpp"
#include "datatype/buffer.hpp"
#include "pml/context.hpp"
#include "pml/endpoint.hpp"
#include "pml/wire.hpp"

namespace weft::pml {

// The whole of a small standard send from host memory, when nothing stands in its way.
inline bool try_send_eagerly(Endpoint& endpoint, const Envelope& envelope,
                             const datatype::Buffer& data) {
  if (data.is_host_span() && endpoint.send_order().available() &&
      endpoint.can_send_eagerly(data.bytes) &&
      endpoint.try_send(EagerHeader{envelope}, data.span())) {
    endpoint.spend_credit(data.bytes);
    return true;
  }
  return false;
}

// Any send. It can be cancelled through `request`, if there is one.
base::Task<> send_message(Endpoint& endpoint, Envelope envelope, datatype::Buffer data,
                          SendMode mode, btl::AllowedMemory allowed_memory, Send* request);

}  // namespace weft::pml
