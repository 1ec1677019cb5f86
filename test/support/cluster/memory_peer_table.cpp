#include "support/cluster/memory_peer_table.hpp"

#include <cstdint>

#include "base/error.hpp"

namespace weft::test {
namespace {

constexpr const char* job_name = "in-memory";

}  // namespace

boot::ProcessName MemoryPeerTable::name_of(boot::Peer peer) const {
  return {job_name, static_cast<std::uint32_t>(peer)};
}

boot::Peer MemoryPeerTable::peer_named(const boot::ProcessName& name) {
  if (name.job != job_name || name.rank >= job_.nodes.size()) {
    base::fail(MPI_ERR_INTERN, "there is no rank {} of job \"{}\"", name.rank, name.job);
  }
  return boot::Peer{name.rank};
}

void MemoryPeerTable::modex_put(std::string_view key, base::Bytes modex_entry) {
  job_.modex_entries[{self_, std::string{key}}].assign(modex_entry.begin(), modex_entry.end());
}

std::optional<std::vector<std::byte>> MemoryPeerTable::modex_get(boot::Peer peer,
                                                                 std::string_view key) {
  const auto entry = job_.modex_entries.find({peer, std::string{key}});
  if (entry == job_.modex_entries.end()) {
    return std::nullopt;
  }
  return entry->second;
}

}  // namespace weft::test
