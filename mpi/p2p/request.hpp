// An MPI request: an operation that a program starts in one call and completes in another.
#pragma once

#include <mpi.h>

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/async/scheduler.hpp"
#include "base/block_pool.hpp"
#include "base/error.hpp"
#include "base/immovable.hpp"
#include "base/ref.hpp"
#include "diag/hang/wait_description.hpp"
#include "mpi/comm/communicator.hpp"
#include "mpi/object/error_handler.hpp"
#include "mpi/object/status.hpp"
#include "pml/request.hpp"

namespace weft::mpi {

// Keeps a freed communicator for its error handler. The outer pointer may be copied without the
// engine's lock, provided that the inner reference is reset under the lock.
using FreedCommunicator = std::shared_ptr<base::Ref<Communicator>>;

// Null unless the communicator has been freed, and has a handler of the user's.
FreedCommunicator keep_for_handler(Communicator& communicator);

// An error that names its own handler, because its request is gone by the time it is raised.
class RequestError : public base::Error {
 public:
  // Without a communicator, it is like any other error.
  RequestError(const base::Error& error, Communicator* communicator);

  std::shared_ptr<ErrorHandler> handler;
  MPI_Comm handle = MPI_COMM_NULL;
  FreedCommunicator freed;

  // Whether the call returns MPI_ERR_IN_STATUS. Its handler is given the real code all the same.
  bool in_status = false;
};

inline bool is_under_way(const pml::Receive& receive) {
  return !receive.is_unmatched() && !receive.done();
}

class Request : public base::Pooled, base::Immovable {
 public:
  virtual ~Request() = default;

  // Null for a request that belongs to no communicator.
  Communicator* communicator() const { return communicator_.get(); }

  // A persistent request outlives its completion, and can be started again.
  bool persistent() const { return persistent_; }
  void make_persistent() { persistent_ = true; }

  // A request is active from its start until the program has collected its outcome.
  bool active() const { return active_; }
  void deactivate() { active_ = false; }

  void start() {
    outcome_.reset();
    outcome_.status = {};
    begin();
    active_ = true;
  }

  // Starts a request that has a communicator, waits for it, and throws its RequestError.
  void run_to_end(MPI_Status* status);

  bool done() const { return outcome_.done(); }
  const base::Error* error() const { return outcome_.error(); }

  // Describes a request that is done. It may release the lock, and may set the error.
  virtual void report(MPI_Status* status) { write_status(status, outcome_.status); }

  // The last call before its destruction. It too may release the lock and set the error.
  virtual void retire() {}

  // Asks an active request to end early. One that cannot runs to its end, or throws.
  virtual void cancel() {}

  // What a hang report says of a request that is pending.
  virtual hang::WaitDescription wait_description() const { return {"a request"}; }

  // Whether all that is left of it is a receive that no message has matched.
  virtual bool awaits_only_a_sender() const { return false; }

  // The source, perhaps a wildcard, of a receive of this request that no message has matched.
  virtual std::optional<pml::Rank> awaited_source() const { return std::nullopt; }

  // Whether a message has been matched whose data is not yet in the program's buffer.
  virtual bool is_receiving() const { return false; }

 protected:
  // `outcome` is a member of the derived class, which finishes it when the operation ends.
  Request(pml::Request* outcome, Communicator* communicator) : outcome_{*outcome} {
    if (communicator != nullptr) {
      communicator_ = base::Ref{*communicator};
    }
  }

 private:
  friend class FreedRequests;

  virtual void begin() = 0;

  pml::Request& outcome_;
  base::Ref<Communicator> communicator_;
  bool persistent_ = false;
  bool active_ = false;
};

// A request that runs a new task at each start. `MakeTask` returns a base::Task<>, and lives as
// long as the request, so the task may refer to its captures.
template <class MakeTask>
class TaskRequest final : public Request {
 public:
  TaskRequest(base::Scheduler& scheduler, Communicator* communicator, MakeTask make_task)
      : Request{&outcome_, communicator}, scheduler_{scheduler}, make_task_{std::move(make_task)} {}

  hang::WaitDescription wait_description() const override { return {origin.call, origin}; }

  // The call that made it, which need not be a collective.
  hang::Collective origin;

 private:
  void begin() override { scheduler_.start(make_task_(), outcome_); }

  base::Scheduler& scheduler_;
  MakeTask make_task_;
  pml::Request outcome_;
};

}  // namespace weft::mpi
