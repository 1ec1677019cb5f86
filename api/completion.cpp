// The wait, test and get_status families.
#include <algorithm>
#include <optional>
#include <vector>

#include "api/requests_entries.hpp"

namespace weft::api {
namespace {

using mpi::Request;

// Null if the operation succeeded.
using RequestErrorPtr = std::unique_ptr<mpi::RequestError>;

// Null for MPI_REQUEST_NULL and for a persistent request that has not been started.
Request* find_active(MPI_Request handle) {
  if (handle == MPI_REQUEST_NULL) {
    return nullptr;
  }
  Request& request = to_request(handle);
  return request.active() ? &request : nullptr;
}

bool is_pending(MPI_Request handle) {
  const Request* request = find_active(handle);
  return request != nullptr && !request->done();
}

[[gnu::cold, gnu::noinline]] RequestErrorPtr describe_failure(const Request& request) {
  return std::make_unique<mpi::RequestError>(*request.error(), request.communicator());
}

RequestErrorPtr failure_of(const Request& request) {
  return request.error() != nullptr ? describe_failure(request) : nullptr;
}

// Describes a request that is not pending. Unless the handle is const, as it is for the get_status
// family, it also ends the request.
template <class Handle>
RequestErrorPtr conclude(Handle& handle, MPI_Status* status) {
  Request* request = find_active(handle);
  if (request == nullptr) {
    mpi::write_empty_status(status);
    return nullptr;
  }
  request->report(status);
  if constexpr (!std::is_const_v<Handle>) {
    if (!request->persistent()) {
      request->retire();
      RequestErrorPtr failure = failure_of(*request);
      objects().requests.release(std::exchange(handle, MPI_REQUEST_NULL));
      return failure;
    }
    request->deactivate();
  }
  return failure_of(*request);
}

template <class Handle>
void conclude_or_throw(Handle& handle, MPI_Status* status) {
  if (const RequestErrorPtr failure = conclude(handle, status)) {
    throw mpi::RequestError{*failure};
  }
}

// Concludes requests into successive statuses. Their MPI_ERROR fields are set only if one fails.
class Batch {
 public:
  explicit Batch(MPI_Status* statuses) : statuses_{statuses} {}

  template <class Handle>
  void add(Handle& handle) {
    MPI_Status* status = statuses_ == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses_ + count_;
    RequestErrorPtr failure = conclude(handle, status);
    if (failure || first_failure_) [[unlikely]] {
      record(std::move(failure), status);
    }
    ++count_;
  }

  [[gnu::noinline]] void throw_if_any_failed() const {
    if (first_failure_) {
      throw mpi::RequestError{*first_failure_};
    }
  }

 private:
  [[gnu::noinline]] void record(RequestErrorPtr failure, MPI_Status* status) {
    if (status != MPI_STATUS_IGNORE) {
      for (MPI_Status* earlier = statuses_; !first_failure_ && earlier != status; ++earlier) {
        earlier->MPI_ERROR = MPI_SUCCESS;
      }
      status->MPI_ERROR = failure ? failure->code() : MPI_SUCCESS;
    }
    if (!first_failure_) {
      first_failure_ = std::move(failure);
      first_failure_->in_status = true;
      // The remaining requests may never finish now, and must not keep the job from ending.
      if (first_failure_->handler && first_failure_->handler->ends_job()) {
        throw_if_any_failed();
      }
    }
  }

  MPI_Status* statuses_;
  std::size_t count_ = 0;
  RequestErrorPtr first_failure_;
};

// The position of the first request that is done; MPI_UNDEFINED if none is even active; or nothing.
std::optional<int> first_done(std::span<const MPI_Request> handles) {
  bool any_active = false;
  for (std::size_t index = 0; index < handles.size(); ++index) {
    if (const Request* request = find_active(handles[index])) {
      if (request->done()) {
        return static_cast<int>(index);
      }
      any_active = true;
    }
  }
  return any_active ? std::nullopt : std::optional{MPI_UNDEFINED};
}

std::optional<int> test_for_first_done(std::span<const MPI_Request> handles) {
  std::optional<int> found;
  holds_after_polling([&] { return (found = first_done(handles)).has_value(); });
  return found;
}

// For a hang report.
std::vector<hang::WaitDescription> pending_among(std::span<const MPI_Request> handles) {
  std::vector<hang::WaitDescription> pending;
  for (MPI_Request handle : handles) {
    if (is_pending(handle)) {
      pending.push_back(to_request(handle).wait_description());
    }
  }
  return pending;
}

int wait_for_first_done(std::span<const MPI_Request> handles) {
  std::optional<int> found;
  engine().progress().wait_until([&] { return (found = first_done(handles)).has_value(); },
                                 [handles] { return pending_among(handles); });
  return *found;
}

template <class Handle>
void conclude_at(std::span<Handle> handles, int index, MPI_Status* status) {
  if (index == MPI_UNDEFINED) {
    mpi::write_empty_status(status);
  } else {
    conclude_or_throw(handles[index], status);
  }
}

// Concludes every request that is done, given the position of the first.
template <class Handle>
void conclude_from(std::span<Handle> handles, int first, int& count, std::span<int> indices,
                   MPI_Status* statuses) {
  if (first == MPI_UNDEFINED) {
    count = MPI_UNDEFINED;
    return;
  }
  count = 0;
  Batch batch{statuses};
  for (int index = first; index < std::ssize(handles); ++index) {
    const Request* request = find_active(handles[index]);
    if (request != nullptr && request->done()) {
      indices[count++] = index;
      batch.add(handles[index]);
    }
  }
  batch.throw_if_any_failed();
}

template <class Handle>
void test_one(Handle& handle, bool& flag, MPI_Status* status) {
  flag = holds_after_polling([&] { return !is_pending(handle); });
  if (flag) {
    conclude_or_throw(handle, status);
  }
}

template <class Handle>
void test_all(std::span<Handle> handles, bool& flag, MPI_Status* statuses) {
  flag = holds_after_polling([&] { return std::ranges::none_of(handles, is_pending); });
  if (flag) {
    Batch batch{statuses};
    for (Handle& handle : handles) {
      batch.add(handle);
    }
    batch.throw_if_any_failed();
  }
}

template <class Handle>
void test_any(std::span<Handle> handles, int& index, bool& flag, MPI_Status* status) {
  const std::optional<int> found = test_for_first_done(handles);
  index = found.value_or(MPI_UNDEFINED);
  flag = found.has_value();
  if (flag) {
    conclude_at(handles, index, status);
  }
}

template <class Handle>
void test_some(std::span<Handle> handles, int& count, std::span<int> indices,
               MPI_Status* statuses) {
  count = 0;
  if (const std::optional<int> first = test_for_first_done(handles)) {
    conclude_from(handles, *first, count, indices, statuses);
  }
}

[[gnu::noinline]] void wait_for(const Request& request, std::span<const MPI_Request> all_awaited) {
  engine().progress().wait_until([&request] { return request.done(); },
                                 [all_awaited] { return pending_among(all_awaited); });
}

void wait_until_done(MPI_Request handle, std::span<const MPI_Request> all_awaited) {
  if (const Request* request = find_active(handle); request != nullptr && !request->done()) {
    wait_for(*request, all_awaited);
  }
}

}  // namespace

void wait(MPI_Request& request, MPI_Status* status) {
  wait_until_done(request, {&request, 1});
  conclude_or_throw(request, status);
}

[[gnu::flatten]] void waitall(std::span<MPI_Request> array_of_requests,
                              MPI_Status* array_of_statuses) {
  // A bad handle is refused before anything is waited for.
  std::ranges::for_each(array_of_requests, find_active);
  Batch batch{array_of_statuses};
  for (MPI_Request& request : array_of_requests) {
    wait_until_done(request, array_of_requests);
    batch.add(request);
  }
  batch.throw_if_any_failed();
}

void waitany(std::span<MPI_Request> array_of_requests, int& index, MPI_Status* status) {
  index = wait_for_first_done(array_of_requests);
  conclude_at(array_of_requests, index, status);
}

void waitsome(std::span<MPI_Request> array_of_requests, int& outcount,
              std::span<int> array_of_indices, MPI_Status* array_of_statuses) {
  const int first = wait_for_first_done(array_of_requests);
  conclude_from(array_of_requests, first, outcount, array_of_indices, array_of_statuses);
}

void test(MPI_Request& request, bool& flag, MPI_Status* status) {
  test_one(request, flag, status);
}

void testall(std::span<MPI_Request> array_of_requests, bool& flag, MPI_Status* array_of_statuses) {
  test_all(array_of_requests, flag, array_of_statuses);
}

void testany(std::span<MPI_Request> array_of_requests, int& index, bool& flag, MPI_Status* status) {
  test_any(array_of_requests, index, flag, status);
}

void testsome(std::span<MPI_Request> array_of_requests, int& outcount,
              std::span<int> array_of_indices, MPI_Status* array_of_statuses) {
  test_some(array_of_requests, outcount, array_of_indices, array_of_statuses);
}

void request_get_status(MPI_Request request, bool& flag, MPI_Status* status) {
  test_one(std::as_const(request), flag, status);
}

void request_get_status_all(std::span<const MPI_Request> array_of_requests, bool& flag,
                            MPI_Status* array_of_statuses) {
  test_all(array_of_requests, flag, array_of_statuses);
}

void request_get_status_any(std::span<const MPI_Request> array_of_requests, int& index, bool& flag,
                            MPI_Status* status) {
  test_any(array_of_requests, index, flag, status);
}

void request_get_status_some(std::span<const MPI_Request> array_of_requests, int& outcount,
                             std::span<int> array_of_indices, MPI_Status* array_of_statuses) {
  test_some(array_of_requests, outcount, array_of_indices, array_of_statuses);
}

}  // namespace weft::api
