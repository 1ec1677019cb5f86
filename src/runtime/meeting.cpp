#include "runtime/meeting.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/fields.hpp"
#include "runtime/engine.hpp"

namespace weft::runtime {
namespace {

// FNV-1a, since std::hash may differ between the builds that the processes run.
class Hash {
 public:
  void add(base::Bytes bytes) {
    for (const std::byte byte : bytes) {
      value_ = (value_ ^ std::to_integer<std::uint64_t>(byte)) * prime;
    }
  }

  void add(std::string_view text) {
    add(base::bytes_of(text.size()));
    add(base::bytes_of_text(text));
  }

  std::uint64_t value() const { return value_; }

 private:
  static constexpr std::uint64_t prime = 0x100000001b3;

  std::uint64_t value_ = 0xcbf29ce484222325;
};

pml::Tag tag_of(std::string_view subject, const Roster& members, const boot::Directory& directory) {
  Hash hash;
  hash.add(subject);
  for (const pml::Address& member : members) {
    const boot::ProcessName name = directory.name_of(member.peer);
    hash.add(name.job);
    hash.add(base::bytes_of(name.rank));
  }
  return pml::internal_tag(pml::Purpose::construction, hash.value());
}

pml::Rank rank_of(boot::Peer peer, const Roster& members) {
  const auto own = std::find_if(members.begin(), members.end(),
                                [peer](const pml::Address& member) { return member.peer == peer; });
  return static_cast<pml::Rank>(own - members.begin());
}

}  // namespace

Meeting::Meeting(Engine& engine, std::shared_ptr<pml::Mailbox> mailbox, const Roster& members,
                 std::string_view subject)
    : context_{engine.messenger(), std::move(mailbox), rank_of(engine.job().self(), members),
               members},
      team_{engine.collectives(), context_},
      tag_{tag_of(subject, members, engine.job())} {}

Meeting::Meeting(Engine& engine, const Group& members, std::string_view subject)
    : Meeting{engine, engine.messenger().well_known_mailbox(pml::bootstrap_mailbox),
              roster_of(members, std::vector(members.size(), pml::bootstrap_mailbox)), subject} {}

}  // namespace weft::runtime
