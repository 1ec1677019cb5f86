#include "runtime/address_list.hpp"

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/serializer.hpp"

namespace weft::runtime {
namespace {

constexpr std::uint32_t same_job = std::numeric_limits<std::uint32_t>::max();

// The name of the member's job follows, unless it is that of the member before.
struct PackedMember {
  std::uint32_t job_length;
  std::uint32_t rank;
  pml::ContextId context_id;
};

void append(std::vector<std::byte>& packed, base::Bytes bytes) {
  packed.insert(packed.end(), bytes.begin(), bytes.end());
}

base::Bytes take(base::Bytes& packed, std::size_t length) {
  if (length > packed.size()) {
    base::fail(MPI_ERR_INTERN, "the list of the remote group's members is cut short");
  }
  const base::Bytes front = packed.first(length);
  packed = packed.subspan(length);
  return front;
}

}  // namespace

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
  std::vector<std::byte> packed;
  std::optional<std::string> job;
  for (const auto& [peer, context_id] : address_list) {
    const boot::ProcessName name = peer_table.name_of(peer);
    if (name.job == job) {
      append(packed, base::bytes_of(PackedMember{same_job, name.rank, context_id}));
    } else {
      const auto length = static_cast<std::uint32_t>(name.job.size());
      append(packed, base::bytes_of(PackedMember{length, name.rank, context_id}));
      append(packed, base::bytes_of_text(name.job));
      job = name.job;
    }
  }
  return packed;
}

AddressList unpack_address_list(base::Bytes packed, boot::PeerTable& peer_table) {
  AddressList address_list;
  boot::ProcessName name;
  while (!packed.empty()) {
    const auto member = base::read_as<PackedMember>(take(packed, sizeof(PackedMember)));
    if (member.job_length != same_job) {
      name.job = base::text_of(take(packed, member.job_length));
    }
    name.rank = member.rank;
    address_list.push_back({peer_table.peer_named(name), member.context_id});
  }
  return address_list;
}

}  // namespace weft::runtime
