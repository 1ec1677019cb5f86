// Everything that one rank needs to communicate, wired together.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>

#include "base/descriptor_server.hpp"
#include "base/immovable.hpp"
#include "base/scheduler.hpp"
#include "base/settings.hpp"
#include "base/task.hpp"
#include "boot/job.hpp"
#include "coll/board/pool.hpp"
#include "coll/resources.hpp"
#include "gpu/gpus.hpp"
#include "pml/messenger.hpp"
#include "pml/progress.hpp"
#include "runtime/acquaintances.hpp"
#include "runtime/locality.hpp"
#include "runtime/status_offer.hpp"

namespace weft::runtime {

class EngineVote;
class Herald;
class PathReview;
class Ports;
class Transports;

// The world and all sessions share one; runtime/process.hpp says how long it lives. Destroy it
// after every communicator, request and message.
class Engine : base::Immovable {
 public:
  // Starting with the job is collective over it. An engine that starts alone waits for nobody.
  enum class Start { with_job, alone };

  // With `threads`, several threads may enter at once. Returns with the lock released.
  Engine(base::Settings settings, boot::Job& job, bool threads, Start start = Start::with_job);
  ~Engine();

  // Collective over those of the peers that belong to this job, which include this process.
  // Afterwards they can reach each other, and none finishes before all have begun to.
  base::Task<> meet(std::span<const boot::Peer> peers);
  base::Task<> meet_whole_job() { return meet_ranks(job_.all_ranks(), false); }

  // Runs as part of the meeting of the whole job, if it is set before.
  std::function<base::Task<>()> on_meeting_whole_job;

  // The next three make progress while they wait. Call them inside a Call.

  // Collective over the job. Returns whether any rank still needs its engine.
  bool is_needed_by_any_rank(bool is_needed_here);

  // Closes the ports, withdraws the published names, and waits until every other job has let go of
  // this process.
  void leave_other_jobs();

  // Also waits until every rank that this one has met has got here.
  void finish();

  // From now on, what arrives is counted by path. Call it with the lock.
  void measure_traffic();

  // A job on one node opens UCX only when it meets a process elsewhere.
  void add_ucx();

  // Lets go of what is mapped from a process of another job that has parted from this one.
  void forget_memory_of(boot::Peer peer);

  // Spinning or yielding, given the processes of other jobs that are connected to this one.
  void choose_how_to_wait(std::span<const boot::Peer> guests = {});

  const base::Settings& settings() const { return settings_; }
  boot::Job& job() const { return job_; }
  base::Scheduler& scheduler() { return scheduler_; }
  gpu::Gpus& gpus() { return gpus_; }
  Transports& transports() { return *transports_; }
  PathReview& path_review() { return *path_review_; }
  base::DescriptorServer& descriptors() { return descriptors_; }
  Acquaintances& acquaintances() { return acquaintances_; }
  Ports& ports();
  pml::Messenger& messenger() { return messenger_; }
  pml::Progress& progress() { return progress_; }
  coll::Resources& collectives() { return collectives_; }

 private:
  base::Task<> meet_ranks(boot::Ranks ranks, bool may_sleep);
  base::Task<> exchange_cards(const boot::Ranks& ranks, bool may_sleep);
  base::Task<> pass(std::unique_ptr<boot::Fence> fence, bool may_sleep);
  void start_watch();

  base::Settings settings_;
  boot::Job& job_;
  Locality locality_{settings_, job_};  // Binds first, so that memory is allocated nearby.
  base::Scheduler scheduler_;
  gpu::Gpus gpus_;
  btl::Dispatcher dispatcher_;
  std::unique_ptr<Herald> herald_;
  base::DescriptorServer descriptors_;
  Acquaintances acquaintances_{*this, dispatcher_};
  std::unique_ptr<EngineVote> vote_;
  std::unique_ptr<Ports> ports_;
  StatusOffer status_offer_{job_, descriptors_};
  std::unique_ptr<Transports> transports_;
  std::unique_ptr<PathReview> path_review_;
  pml::Messenger messenger_;
  coll::BoardPool boards_{descriptors_};
  coll::Resources collectives_;
  pml::Progress progress_;
  std::unique_ptr<hang::Watch> watch_;
  std::set<boot::Ranks> meetings_under_way_;
};

}  // namespace weft::runtime
