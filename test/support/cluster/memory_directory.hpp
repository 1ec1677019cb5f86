// A Directory for ranks that all live in one process.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "boot/directory.hpp"

namespace weft::test {

// What the directories of one job have in common.
struct MemoryJob {
  std::vector<int> nodes;  // The node of each rank.
  std::map<std::pair<boot::Peer, std::string>, std::vector<std::byte>> cards;
};

class MemoryDirectory final : public boot::Directory {
 public:
  MemoryDirectory(MemoryJob& job, int rank) : job_{job}, self_{static_cast<boot::Peer>(rank)} {}

  boot::Peer self() const override { return self_; }
  int job_size() const override { return static_cast<int>(job_.nodes.size()); }

  boot::ProcessName name_of(boot::Peer peer) const override;
  boot::Peer peer_named(const boot::ProcessName& name) override;

  bool shares_memory_with(boot::Peer peer) override { return node_of(peer) == node_of(self_); }
  int node_of(boot::Peer peer) override { return job_.nodes.at(index_of(peer)); }

  void publish(std::string_view key, base::Bytes card) override;
  std::optional<std::vector<std::byte>> card_of(boot::Peer peer, std::string_view key) override;

 private:
  MemoryJob& job_;
  boot::Peer self_;
};

}  // namespace weft::test
