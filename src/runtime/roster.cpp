#include "runtime/roster.hpp"

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/fields.hpp"

namespace weft::runtime {
namespace {

constexpr std::uint32_t same_job = std::numeric_limits<std::uint32_t>::max();

// The name of the member's job follows, unless it is that of the member before.
struct PackedMember {
  std::uint32_t job_length;
  std::uint32_t rank;
  pml::MailboxId mailbox;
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

Roster roster_of(const Group& group, std::span<const pml::MailboxId> mailboxes) {
  Roster roster;
  roster.reserve(group.size());
  for (int rank = 0; rank < group.size(); ++rank) {
    roster.push_back({group.members()[rank], mailboxes[rank]});
  }
  return roster;
}

std::vector<std::byte> pack_roster(const Roster& roster, const boot::Directory& directory) {
  std::vector<std::byte> packed;
  std::optional<std::string> job;
  for (const auto& [peer, mailbox] : roster) {
    const boot::ProcessName name = directory.name_of(peer);
    if (name.job == job) {
      append(packed, base::bytes_of(PackedMember{same_job, name.rank, mailbox}));
    } else {
      const auto length = static_cast<std::uint32_t>(name.job.size());
      append(packed, base::bytes_of(PackedMember{length, name.rank, mailbox}));
      append(packed, base::bytes_of_text(name.job));
      job = name.job;
    }
  }
  return packed;
}

Roster unpack_roster(base::Bytes packed, boot::Directory& directory) {
  Roster roster;
  boot::ProcessName name;
  while (!packed.empty()) {
    const auto member = base::read_as<PackedMember>(take(packed, sizeof(PackedMember)));
    if (member.job_length != same_job) {
      name.job = base::text_of(take(packed, member.job_length));
    }
    name.rank = member.rank;
    roster.push_back({directory.peer_named(name), member.mailbox});
  }
  return roster;
}

}  // namespace weft::runtime
