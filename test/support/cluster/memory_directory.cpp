#include "support/cluster/memory_directory.hpp"

#include <cstdint>

#include "base/error.hpp"

namespace weft::test {
namespace {

constexpr const char* job_name = "in-memory";

}  // namespace

boot::ProcessName MemoryDirectory::name_of(boot::Peer peer) const {
  return {job_name, static_cast<std::uint32_t>(peer)};
}

boot::Peer MemoryDirectory::peer_named(const boot::ProcessName& name) {
  if (name.job != job_name || name.rank >= job_.nodes.size()) {
    base::fail(MPI_ERR_INTERN, "there is no rank {} of job \"{}\"", name.rank, name.job);
  }
  return boot::Peer{name.rank};
}

void MemoryDirectory::publish(std::string_view key, base::Bytes card) {
  job_.cards[{self_, std::string{key}}].assign(card.begin(), card.end());
}

std::optional<std::vector<std::byte>> MemoryDirectory::card_of(boot::Peer peer,
                                                               std::string_view key) {
  const auto entry = job_.cards.find({peer, std::string{key}});
  if (entry == job_.cards.end()) {
    return std::nullopt;
  }
  return entry->second;
}

}  // namespace weft::test
