// A PeerTable for ranks that all live in one process.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "boot/peer_table.hpp"

namespace weft::test {

// What the peer tables of one job have in common.
struct MemoryJob {
  std::vector<int> nodes;  // The node of each rank.
  std::map<std::pair<boot::Peer, std::string>, std::vector<std::byte>> modex_entries;
};

class MemoryPeerTable final : public boot::PeerTable {
 public:
  MemoryPeerTable(MemoryJob& job, int rank) : job_{job}, self_{static_cast<boot::Peer>(rank)} {}

  boot::Peer self() const override { return self_; }
  int job_size() const override { return static_cast<int>(job_.nodes.size()); }

  boot::ProcessName name_of(boot::Peer peer) const override;
  boot::Peer peer_named(const boot::ProcessName& name) override;

  bool shares_memory_with(boot::Peer peer) override { return node_of(peer) == node_of(self_); }
  int node_of(boot::Peer peer) override { return job_.nodes.at(index_of(peer)); }

  void modex_put(std::string_view key, base::Bytes modex_entry) override;
  std::optional<std::vector<std::byte>> modex_get(boot::Peer peer, std::string_view key) override;

 private:
  MemoryJob& job_;
  boot::Peer self_;
};

}  // namespace weft::test
