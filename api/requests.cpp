// Starting, cancelling and freeing requests; generalized requests; the fields of a status.
#include <cstring>

#include "api/requests_entries.hpp"
#include "mpi/object/status.hpp"
#include "mpi/p2p/generalized_request.hpp"
#include "mpi/stream/messages.hpp"

namespace weft::api {
namespace {

using mpi::GeneralizedRequest;

void discard(GeneralizedRequest& request, MPI_Request handle) {
  request.forget_failure();
  request.retire();
  const auto last_owner = objects().requests.release(handle);
  if (request.error() != nullptr) {
    throw base::Error{*request.error()};
  }
}

// The three forms of a status have one layout.
void copy_status(void* to, const void* from) {
  static_assert(sizeof(MPI_Status) == sizeof(MPI_F08_status));
  static_assert(sizeof(MPI_Status) == MPI_F_STATUS_SIZE * sizeof(MPI_Fint));
  std::memmove(to, from, sizeof(MPI_Status));
}

void start_persistent(MPI_Request request) {
  mpi::Request& operation = to_request(request);
  if (!operation.persistent()) {
    base::fail(MPI_ERR_REQUEST, "only a persistent request can be started");
  }
  if (operation.active()) {
    base::fail(MPI_ERR_REQUEST,
               "the request is still active; wait for it before starting it again");
  }
  operation.start();
}

}  // namespace

void start(MPI_Request& request) {
  engine().gpu_contexts().order_copies_before_reused_buffers();
  start_persistent(request);
}

void startall(std::span<MPI_Request> array_of_requests) {
  engine().gpu_contexts().order_copies_before_reused_buffers();
  for (MPI_Request& request : array_of_requests) {
    mpi::Communicator* communicator = to_request(request).communicator();
    try {
      start_persistent(request);
    } catch (const base::Error& error) {
      throw mpi::RequestError{error, communicator};
    }
  }
}

void cancel(MPI_Request& request) {
  mpi::Request& operation = to_request(request);
  if (operation.active()) {
    operation.cancel();
    // Programs cancel a send to their own rank and expect the next test to show the outcome. This
    // round of progress delivers the cancel request, and that test's round delivers the reply.
    engine().progress().poll();
  }
}

void request_free(MPI_Request& request) {
  if (const auto* enqueued = dynamic_cast<stream::EnqueuedRequest*>(&to_request(request))) {
    enqueued->check_may_be_freed();
  }
  auto* generalized = dynamic_cast<GeneralizedRequest*>(&to_request(request));
  MPI_Request handle = std::exchange(request, MPI_REQUEST_NULL);
  if (generalized == nullptr) {
    if (auto operation = objects().requests.release(handle)) {
      objects().freed_requests.keep(std::move(operation));
    }
  } else if (generalized->done()) {
    discard(*generalized, handle);
  } else {
    generalized->freed = true;
  }
}

MPI_Request grequest_start(MPI_Grequest_query_function* query_fn,
                           MPI_Grequest_free_function* free_fn,
                           MPI_Grequest_cancel_function* cancel_fn, void* extra_state) {
  const GeneralizedRequest::Callbacks callbacks{query_fn, free_fn, cancel_fn, extra_state};
  return started_request(
      std::make_unique<GeneralizedRequest>(engine().progress().lock(), callbacks));
}

void grequest_complete(MPI_Request request) {
  auto& generalized = to_request_of<GeneralizedRequest>(request, "MPI_Grequest_start");
  generalized.complete();
  if (generalized.freed) {
    discard(generalized, request);
  }
}

bool test_cancelled(const MPI_Status& status) {
  return mpi::is_cancelled(status);
}

int status_get_source(const MPI_Status& status) {
  return status.MPI_SOURCE;
}

int status_get_tag(const MPI_Status& status) {
  return status.MPI_TAG;
}

int status_get_error(const MPI_Status& status) {
  return status.MPI_ERROR;
}

void status_set_source(MPI_Status& status, int source) {
  status.MPI_SOURCE = source;
}

void status_set_tag(MPI_Status& status, int tag) {
  status.MPI_TAG = tag;
}

void status_set_error(MPI_Status& status, int error) {
  status.MPI_ERROR = error;
}

void status_set_cancelled(MPI_Status& status, bool flag) {
  mpi::set_cancelled(status, flag);
}

void status_c2f(const MPI_Status& c_status, std::span<MPI_Fint> f_status) {
  copy_status(f_status.data(), &c_status);
}

void status_f2c(std::span<const MPI_Fint> f_status, MPI_Status& c_status) {
  copy_status(&c_status, f_status.data());
}

void status_c2f08(const MPI_Status& c_status, MPI_F08_status& f08_status) {
  copy_status(&f08_status, &c_status);
}

void status_f082c(const MPI_F08_status& f08_status, MPI_Status& c_status) {
  copy_status(&c_status, &f08_status);
}

void status_f2f08(std::span<const MPI_Fint> f_status, MPI_F08_status& f08_status) {
  copy_status(&f08_status, f_status.data());
}

void status_f082f(const MPI_F08_status& f08_status, std::span<MPI_Fint> f_status) {
  copy_status(f_status.data(), &f08_status);
}

}  // namespace weft::api
