// Where the members of a group receive, and a form of that list that any process can read.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "boot/directory.hpp"
#include "pml/envelope.hpp"
#include "runtime/group.hpp"

namespace weft::runtime {

using Roster = std::vector<pml::Address>;

Roster roster_of(const Group& group, std::span<const pml::MailboxId> mailboxes);

// A Peer means something only in its own process, so the packed form has process names instead.
std::vector<std::byte> pack_roster(const Roster& roster, const boot::Directory& directory);
Roster unpack_roster(base::Bytes packed, boot::Directory& directory);

}  // namespace weft::runtime
