// How an operation becomes a blocking call, a request or a persistent request.
#pragma once

#include <mpi.h>

#include <memory>
#include <utility>

#include "api/core/objects.hpp"
#include "mpi/p2p/point_to_point.hpp"
#include "mpi/p2p/request.hpp"

namespace weft::api {

// The handle comes first, so that nothing can fail once the operation is under way.
inline MPI_Request started_request(std::unique_ptr<mpi::Request> request) {
  mpi::Request& operation = *request;
  auto& requests = objects().requests;
  MPI_Request handle = requests.add(std::move(request));
  try {
    operation.start();
  } catch (...) {
    requests.release(handle);
    throw;
  }
  return handle;
}

inline MPI_Request persistent_request(std::unique_ptr<mpi::Request> request) {
  request->make_persistent();
  return objects().requests.add(std::move(request));
}

// All sends that complete immediately share one request, and so cost no allocation.
inline MPI_Request finished_send() {
  Objects& all = objects();
  if (all.requests.find(all.finished_send) == nullptr) [[unlikely]] {
    all.finished_send = started_request(std::make_unique<mpi::FinishedRequest>(pml::Status{}));
  }
  all.requests.share(all.finished_send);
  return all.finished_send;
}

// What every test does: if the condition does not hold yet, run one round of progress.
template <class Condition>
bool holds_after_polling(Condition condition) {
  if (condition()) {
    return true;
  }
  engine().progress().poll();
  return condition();
}

// See mpi::TaskRequest. It keeps the communicator, if there is one, whose handler takes errors.
template <class MakeTask>
std::unique_ptr<mpi::Request> task_request(mpi::Communicator* communicator, MakeTask make_task) {
  auto request = std::make_unique<mpi::TaskRequest<MakeTask>>(engine().scheduler(), communicator,
                                                              std::move(make_task));
  const hang::WaitTracker& wait_tracker = engine().progress().wait_tracker();
  request->origin = wait_tracker.collective();
  request->origin.call = wait_tracker.call();
  return request;
}

// Which of a collective's three forms was called.
class Form {
 public:
  static Form blocking() { return {nullptr, false}; }
  static Form nonblocking(MPI_Request& request) { return {&request, false}; }
  static Form persistent(MPI_Request& request) { return {&request, true}; }

  bool is_blocking() const { return request_ == nullptr; }

  // Runs the task that `make_task` returns: to its end, in the background, or anew at each start.
  template <class MakeTask>
  void run(mpi::Communicator& communicator, MakeTask make_task) const {
    if (is_blocking()) {
      const base::Ref keep_alive{communicator};
      engine().progress().run(make_task());
      return;
    }
    auto request = task_request(&communicator, std::move(make_task));
    *request_ =
        persistent_ ? persistent_request(std::move(request)) : started_request(std::move(request));
  }

 private:
  Form(MPI_Request* request, bool persistent) : request_{request}, persistent_{persistent} {}

  MPI_Request* request_;
  bool persistent_;
};

}  // namespace weft::api
