#include "runtime/address_list.hpp"

#include <optional>
#include <string>

#include "base/serializer.hpp"

namespace weft::runtime {

AddressList address_list_of(std::span<const boot::Peer> peers,
                            std::span<const pml::ContextId> context_ids) {
  AddressList address_list;
  address_list.reserve(peers.size());
  for (std::size_t rank = 0; rank < peers.size(); ++rank) {
    address_list.push_back({peers[rank], context_ids[rank]});
  }
  return address_list;
}

std::vector<std::byte> pack_address_list(const AddressList& address_list,
                                         const boot::PeerTable& peer_table) {
  base::Serializer writer;
  std::optional<std::string> job;
  for (const auto& [peer, context_id] : address_list) {
    const boot::ProcessName name = peer_table.name_of(peer);
    // A job's name is left out if it is that of the member before.
    writer.write(name.job == job ? std::nullopt : std::optional{name.job}, name.rank, context_id);
    job = name.job;
  }
  return writer.packed();
}

AddressList unpack_address_list(base::Bytes packed, boot::PeerTable& peer_table) {
  AddressList address_list;
  boot::ProcessName name;
  for (base::Deserializer reader{packed}; !reader.at_end();) {
    name.job = reader.next<std::optional<std::string>>().value_or(name.job);
    pml::ContextId context_id{};
    reader.read(name.rank, context_id);
    address_list.push_back({peer_table.peer_named(name), context_id});
  }
  return address_list;
}

}  // namespace weft::runtime
