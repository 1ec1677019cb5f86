// A message that arrived before its receive.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>

#include "base/block_pool.hpp"
#include "base/list.hpp"
#include "btl/packet.hpp"
#include "datatype/copy/scratch.hpp"
#include "pml/envelope.hpp"
#include "pml/match/keyed_queues.hpp"
#include "pml/wire.hpp"

namespace weft::pml {

// What came with a rendezvous.
struct RtsWithChecksum : RtsInfo {
  std::optional<Checksum> checksum;
};

struct UnexpectedMessage : base::Pooled, base::Link {
  // Its place in the queue of one of the four patterns that match it.
  struct Entry : QueueNode {
    UnexpectedMessage* message = nullptr;
  };

  Status status;
  boot::Peer sender{};

  // An eager message has its payload here. Any other has `rts`, and may have `remote_payload`.
  datatype::Scratch payload;
  std::optional<RtsWithChecksum> rts;
  std::unique_ptr<btl::RemotePayload> remote_payload;

  std::array<Entry, 4> entries;
};

}  // namespace weft::pml
