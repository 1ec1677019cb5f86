// Many ranks in one process and one thread, over an in-memory network that a seed drives.
//
//   Cluster cluster{{.ranks = 5, .seed = seed}};
//   cluster.run([&](ClusterRank& self) -> base::Task<> {
//     co_await self.world().send(data, (self.rank() + 1) % 5, tag);
//   });
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "base/async/scheduler.hpp"
#include "base/async/task.hpp"
#include "base/config/settings.hpp"
#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "gpu/context_registry.hpp"
#include "pml/context.hpp"
#include "pml/pml.hpp"
#include "support/cluster/memory_peer_table.hpp"
#include "support/cluster/memory_transport.hpp"

namespace weft::test {

struct ClusterOptions {
  int ranks = 2;
  std::uint64_t seed = 1;
  NetworkFaults faults;
  base::Settings settings = base::Settings::defaults();
  std::function<int(int rank)> node_of = [](int /*rank*/) { return 0; };

  // How long nothing may happen while a task polls, as for GPU work, before that is a deadlock.
  base::Nanoseconds deadlock_timeout = 20 * base::second;
};

class ClusterRank : base::Immovable {
 public:
  ClusterRank(int rank, base::Settings settings, MemoryJob& job, MemoryNetwork& network);

  int rank() const { return world_.rank(); }
  int size() const { return world_.size(); }

  const base::Settings& settings() const { return settings_; }
  base::Scheduler& scheduler() { return scheduler_; }
  gpu::ContextRegistry& gpu_contexts() { return gpu_contexts_; }
  btl::Dispatcher& dispatcher() { return dispatcher_; }
  boot::PeerTable& peer_table() { return peer_table_; }
  btl::Transport& transport() { return transport_; }
  pml::Pml& pml() { return pml_; }
  pml::Context& world() { return world_; }

 private:
  base::Settings settings_;
  base::Scheduler scheduler_;
  gpu::ContextRegistry gpu_contexts_;
  btl::Dispatcher dispatcher_;
  MemoryPeerTable peer_table_;
  MemoryTransport transport_;
  pml::Pml pml_;
  pml::Context world_;
};

class Cluster : base::Immovable {
 public:
  using Program = std::function<base::Task<>(ClusterRank&)>;

  explicit Cluster(const ClusterOptions& options);
  ~Cluster();

  int size() const { return static_cast<int>(ranks_.size()); }
  ClusterRank& operator[](int rank) { return *ranks_.at(static_cast<std::size_t>(rank)); }

  // Runs the program on every rank, until all have ended and the network is empty. It may be
  // called again, unless it has thrown: the first exception that left a rank's program, or a
  // base::Error that starts with "deadlock".
  void run(const Program& program);

  // These describe the latest run. Without faults each packet on its critical path adds a round.
  Traffic traffic_of(int rank) const { return network_.traffic_of(static_cast<btl::Peer>(rank)); }
  std::uint64_t rounds() const { return rounds_; }

 private:
  base::Task<> run_on(ClusterRank& rank, const Program& program);
  void drive();
  int run_round(bool allow_stalls);
  bool any_rank_polls() const;
  [[noreturn]] void report_deadlock() const;
  void abandon();

  NetworkFaults faults_;
  base::Nanoseconds deadlock_timeout_;
  MemoryJob job_;
  MemoryNetwork network_;
  std::vector<std::unique_ptr<ClusterRank>> ranks_;
  std::vector<ClusterRank*> poll_order_;

  std::vector<bool> running_;
  int running_count_ = 0;
  std::uint64_t first_round_ = 0;
  std::uint64_t rounds_ = 0;
  std::exception_ptr error_;
};

}  // namespace weft::test
