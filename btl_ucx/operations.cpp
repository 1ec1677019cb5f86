#include "btl_ucx/operations.hpp"

#include "base/text.hpp"

namespace weft::btl_ucx {

Operation::Operation(Operations& owner, gpu::Context* device, base::Completion* completion)
    : owner_{owner}, activity_{owner.scheduler_}, device_{device}, completion_{completion} {
  if (device_ != nullptr) {
    ++owner_.device_operations_;
    owner_.latest_device_ = device_;
  }
}

Operation::~Operation() {
  // UCX calls no callback for a request that has been freed.
  if (request_ != nullptr) {
    owner_.worker_.ucx().request_free(request_);
  }
  if (device_ != nullptr && --owner_.device_operations_ == 0) {
    owner_.latest_device_ = nullptr;
  }
}

ucp_request_param_t Operation::common_parameters() {
  ucp_request_param_t parameters{
      .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA, .user_data = this};

  // Device memory may be managed or not, which UCX finds out for itself.
  if (device_ == nullptr) {
    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    parameters.memory_type = UCS_MEMORY_TYPE_HOST;
  }
  return parameters;
}

ucp_request_param_t Operation::for_send() {
  ucp_request_param_t parameters = common_parameters();
  parameters.cb.send = [](void* /*request*/, ucs_status_t status, void* operation) {
    static_cast<Operation*>(operation)->end(status);
  };
  return parameters;
}

ucp_request_param_t Operation::for_receive() {
  ucp_request_param_t parameters = common_parameters();
  parameters.cb.recv_am = [](void* /*request*/, ucs_status_t status, std::size_t /*bytes*/,
                             void* operation) { static_cast<Operation*>(operation)->end(status); };
  return parameters;
}

void Operation::end(ucs_status_t status) noexcept {
  status_ = status;
  unlink();
  owner_.ended_.push_back(*this);
}

void Operations::track(std::unique_ptr<Operation> operation, ucs_status_ptr_t result) {
  if (UCS_PTR_IS_PTR(result)) {
    operation->request_ = result;

    // A request can end, and call back, inside the call that returns it.
    if (!operation->linked()) {
      running_.push_back(*operation);
    }
    static_cast<void>(operation.release());
  } else if (operation->completion_ != nullptr || UCS_PTR_IS_ERR(result)) {
    operation.release()->end(UCS_PTR_RAW_STATUS(result));
  }
}

int Operations::progress() {
  const auto run_worker = [this] { return worker_.ucx().worker_progress(worker_.handle()); };
  auto events = static_cast<int>(in_context(latest_device_, run_worker));
  for (; has_ended_ones(); ++events) {
    finish(std::unique_ptr<Operation>{ended_.pop_front()});
  }
  return events;
}

void Operations::finish(std::unique_ptr<Operation> operation) {
  base::Completion* completion = operation->completion_;
  if (operation->status_ != UCS_OK) {
    const char* reason = worker_.ucx().status_string(operation->status_);
    operation->on_failure(reason);
    if (completion != nullptr) {
      completion->set_error(
          {MPI_ERR_OTHER, base::format("a transfer through UCX failed: {}", reason)});
    }
  }
  operation.reset();
  if (completion != nullptr) {
    completion->finish();
  }
}

void Operations::drop_all() {
  for (base::List<Operation>* list : {&running_, &ended_}) {
    while (const Operation* operation = list->pop_front()) {
      delete operation;
    }
  }
}

void Operations::disown_completions() {
  for (const base::List<Operation>* list : {&running_, &ended_}) {
    for (Operation* each = list->first(); each != nullptr; each = list->after(*each)) {
      each->completion_ = nullptr;
    }
  }
}

}  // namespace weft::btl_ucx
