// Everything that one rank needs to communicate, wired together.
#pragma once

#include <memory>
#include <span>

#include "base/descriptor_server.hpp"
#include "base/immovable.hpp"
#include "base/scheduler.hpp"
#include "base/settings.hpp"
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

class Herald;
class PathReview;
class Ports;
class Transports;

// Starting one is collective over the job, and so is finish(). An engine lives from MPI_Init or the
// first MPI_Session_init until both the world and the last session have ended. Destroy it after
// every communicator, request and message.
class Engine : base::Immovable {
 public:
  // With `threads`, several threads may enter at once. Returns with the lock released.
  Engine(base::Settings settings, boot::Job& job, bool threads);
  ~Engine();

  // Waits until every rank has got here, and every other job has let go of this process, making
  // progress meanwhile. Call it inside a Call.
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
  Ports& ports() { return *ports_; }
  pml::Messenger& messenger() { return messenger_; }
  pml::Progress& progress() { return progress_; }
  coll::Resources& collectives() { return collectives_; }

 private:
  base::Settings settings_;
  boot::Job& job_;
  Locality locality_{settings_, job_};  // Binds first, so that memory is allocated nearby.
  base::Scheduler scheduler_;
  gpu::Gpus gpus_;
  btl::Dispatcher dispatcher_;
  std::unique_ptr<Herald> herald_;
  base::DescriptorServer descriptors_;
  Acquaintances acquaintances_{*this, dispatcher_};
  std::unique_ptr<Ports> ports_;
  StatusOffer status_offer_{job_, descriptors_};
  std::unique_ptr<Transports> transports_;
  std::unique_ptr<PathReview> path_review_;
  pml::Messenger messenger_;
  coll::BoardPool boards_{descriptors_};
  coll::Resources collectives_;
  pml::Progress progress_;
  std::unique_ptr<hang::Watch> watch_;
};

}  // namespace weft::runtime
