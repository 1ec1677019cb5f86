// The receiver's half of a rendezvous: it gets a matched message's payload into its buffer.
#pragma once

#include <memory>

#include "base/async/task.hpp"
#include "btl/packet.hpp"
#include "datatype/buffer.hpp"
#include "pml/endpoint.hpp"
#include "pml/wire.hpp"

namespace weft::pml {

// Gets the remote payload, or else sends a CTS. `destination` may be shorter than the payload.
base::Task<> receive_payload(Endpoint& endpoint, datatype::Buffer destination, RtsInfo rts,
                             std::unique_ptr<btl::RemotePayload> remote_payload);

// Sends an empty CTS if the sender waits for an acknowledgement.
void acknowledge(Endpoint& endpoint, const RtsInfo& rts);

void register_chunk_handlers(btl::Dispatcher& dispatcher);

}  // namespace weft::pml
