// Everything that one rank needs to communicate, wired together.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>

#include "base/async/scheduler.hpp"
#include "base/async/task.hpp"
#include "base/config/settings.hpp"
#include "base/immovable.hpp"
#include "base/os/descriptor_server.hpp"
#include "boot/job.hpp"
#include "coll/board/pool.hpp"
#include "coll/resources.hpp"
#include "gpu/context_registry.hpp"
#include "pml/pml.hpp"
#include "pml/progress/progress.hpp"
#include "runtime/connected_jobs.hpp"
#include "runtime/locality.hpp"
#include "runtime/watchdog_setup.hpp"

namespace weft::runtime {

class EngineVote;
class NoticeReporter;
class Transports;

// The world and all sessions share one engine; mpi/init/process.hpp says how long it lives. Destroy
// it after every communicator, request and message.
class Engine : base::Immovable {
 public:
  // Starting with the job is collective over it. An engine that starts alone waits for nobody.
  enum class Start { with_job, alone };

  // With `threads`, several threads may enter at once. Returns with the lock released.
  Engine(base::Settings settings, boot::Job& job, bool threads, Start start = Start::with_job);
  ~Engine();

  // Collective over those of the peers that belong to this job, which include this process.
  // Afterwards they can reach each other, and none finishes before all have begun to.
  base::Task<> wire_up(std::span<const boot::Peer> peers);
  base::Task<> wire_up_job() { return wire_up_ranks(job_.all_ranks(), false); }

  // Runs as part of the whole job's wire-up, if it is set before.
  std::function<base::Task<>()> on_job_wire_up;

  // The next three make progress while they wait. Call them under an EngineGuard.

  // Collective over the job. Returns whether any rank still needs its engine.
  bool is_needed_by_any_rank(bool is_needed_here);

  // Waits until every other job has disconnected from this process.
  void disconnect_other_jobs();

  // Also waits until every rank that is wired up with this one has got here.
  void finish();

  // From now on, what arrives is counted by path. Call it with the lock.
  void measure_traffic();

  // A job on one node opens the network transport only when it needs a process elsewhere.
  void open_network();

  // Unmaps the memory of a process of another job that has disconnected.
  void forget_memory_of(boot::Peer peer);

  // Chooses spinning or yielding, given the connected processes of other jobs.
  void choose_how_to_wait(std::span<const boot::Peer> foreign_peers = {});

  const base::Settings& settings() const { return settings_; }
  boot::Job& job() const { return job_; }
  base::Scheduler& scheduler() { return scheduler_; }
  gpu::ContextRegistry& gpu_contexts() { return gpu_contexts_; }
  Transports& transports() { return *transports_; }
  base::DescriptorServer& descriptors() { return descriptors_; }
  ConnectedJobs& connected_jobs() { return connected_jobs_; }
  pml::Pml& pml() { return pml_; }
  pml::Progress& progress() { return progress_; }
  coll::Resources& collectives() { return collectives_; }

 private:
  base::Task<> wire_up_ranks(boot::Ranks ranks, bool may_sleep);
  base::Task<> modex_fence(const boot::Ranks& ranks, bool may_sleep);
  base::Task<> wait_for_fence(std::unique_ptr<boot::Fence> fence, bool may_sleep);
  void start_watchdog();

  base::Settings settings_;
  boot::Job& job_;
  Locality locality_{settings_, job_};  // Binds first, so that memory is allocated nearby.
  base::Scheduler scheduler_;
  gpu::ContextRegistry gpu_contexts_;
  btl::Dispatcher dispatcher_;
  std::unique_ptr<NoticeReporter> notice_reporter_;
  base::DescriptorServer descriptors_;
  ConnectedJobs connected_jobs_{*this, dispatcher_};
  std::unique_ptr<EngineVote> vote_;
  WatchdogSetup watchdog_setup_{job_, descriptors_};
  std::unique_ptr<Transports> transports_;
  pml::Pml pml_;
  coll::BoardPool boards_{descriptors_};
  coll::Resources collectives_;
  pml::Progress progress_;
  std::unique_ptr<hang::Watchdog> watchdog_;
  std::set<boot::Ranks> pending_wire_ups_;
};

}  // namespace weft::runtime
