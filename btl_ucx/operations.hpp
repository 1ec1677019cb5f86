// The requests that UCX is working on. Its callbacks only mark them, and progress() ends them.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "base/async/completion.hpp"
#include "base/async/scheduler.hpp"
#include "base/block_pool.hpp"
#include "base/immovable.hpp"
#include "base/list.hpp"
#include "btl_ucx/worker.hpp"
#include "gpu/context.hpp"

namespace weft::btl_ucx {

class Operations;

// Derive from it to keep whatever UCX may read until the request ends.
class Operation : public base::Pooled, public base::Link {
 public:
  // `device` is the context of the memory that it moves, or null. `completion` may be null.
  Operation(Operations& owner, gpu::Context* device, base::Completion* completion);
  virtual ~Operation();

  // Parameters that make UCX report to this object.
  ucp_request_param_t for_send();
  ucp_request_param_t for_receive();

 private:
  friend class Operations;

  virtual void on_failure(const char* /*reason*/) {}

  ucp_request_param_t common_parameters();
  void end(ucs_status_t status) noexcept;

  Operations& owner_;
  base::Scheduler::Activity activity_;
  gpu::Context* device_;
  base::Completion* completion_;
  void* request_ = nullptr;
  ucs_status_t status_ = UCS_INPROGRESS;
};

class Operations : base::Immovable {
 public:
  Operations(const Worker& worker, base::Scheduler& scheduler)
      : worker_{worker}, scheduler_{scheduler} {}
  ~Operations() { drop_all(); }

  // Takes what the UCX call that started `operation` returned.
  void track(std::unique_ptr<Operation> operation, ucs_status_ptr_t result);

  // Runs the worker, which calls every callback, and then finishes the completions.
  int progress();

  // Completions that are waiting now will never be touched, since their owners may be gone.
  void disown_completions();

  // Destroys every operation, ended or not. The worker must never run again.
  void drop_all();

  bool has_ended_ones() const { return !ended_.empty(); }

  // UCX's CUDA transports work in the calling thread's context, and a thread may have none.
  template <class Call>
  static auto in_context(const gpu::Context* device, Call call) {
    std::optional<gpu::ContextGuard> scope;
    if (device != nullptr) {
      scope.emplace(*device);
    }
    return call();
  }

 private:
  friend class Operation;

  void finish(std::unique_ptr<Operation> operation);

  const Worker& worker_;
  base::Scheduler& scheduler_;
  base::List<Operation> running_;
  base::List<Operation> ended_;

  std::size_t device_operations_ = 0;
  gpu::Context* latest_device_ = nullptr;
};

}  // namespace weft::btl_ucx
