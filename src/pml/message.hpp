// A message that arrived before its receive.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>

#include "base/block_pool.hpp"
#include "base/list.hpp"
#include "btl/packet.hpp"
#include "datatype/scratch.hpp"
#include "pml/envelope.hpp"
#include "pml/keyed_queues.hpp"
#include "pml/wire.hpp"

namespace weft::pml {

// What came with a rendezvous.
struct Terms : Handshake {
  std::optional<Checksum> checksum;
};

struct Message : base::Pooled, base::Link {
  // Its place in the queue of one of the four patterns that match it.
  struct Entry : QueueNode {
    Message* message = nullptr;
  };

  Status status;
  boot::Peer sender{};

  // An eager message has its payload here. Any other has a handshake, and may have an offer.
  datatype::Scratch payload;
  std::optional<Terms> handshake;
  std::unique_ptr<btl::Offer> offer;

  std::array<Entry, 4> entries;
};

}  // namespace weft::pml
