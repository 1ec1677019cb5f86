// The peer and context id of each member of a group, and a packed form that any process can read.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "boot/peer_table.hpp"
#include "pml/envelope.hpp"

namespace weft::runtime {

using AddressList = std::vector<pml::Address>;

AddressList address_list_of(std::span<const boot::Peer> peers,
                            std::span<const pml::ContextId> context_ids);

// A Peer means something only in its own process, so the packed form has process names instead.
std::vector<std::byte> pack_address_list(const AddressList& address_list,
                                         const boot::PeerTable& peer_table);
AddressList unpack_address_list(base::Bytes packed, boot::PeerTable& peer_table);

}  // namespace weft::runtime
