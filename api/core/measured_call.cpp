#include "api/core/measured_call.hpp"

#include <mutex>

#include "api/core/handles.hpp"
#include "mpi/object/status.hpp"

namespace weft::api {
namespace {

// 0 for arguments that the call will refuse.
std::size_t bytes_described(MPI_Count count, MPI_Datatype handle) {
  const datatype::Type* type = datatype::Type::predefined(handle);
  if (type == nullptr) {
    type = objects().types.find(handle);
  }
  return type == nullptr || count < 0 ? 0 : type->size() * static_cast<std::size_t>(count);
}

}  // namespace

std::string label_of(const mpi::Communicator& comm) {
  return comm.name.empty() ? base::format("communicator {:#x}", bits_of(comm.handle)) : comm.name;
}

MeasuredCall::MeasuredCall(profile::Call call, const CallArguments& call_arguments)
    : measurement_{call} {
  measurement_.event.polls = call_arguments.polls;
  measurement_.event.peer = call_arguments.peer;
  measurement_.event.tag = call_arguments.tag;
  if (call_arguments.in_engine && running_objects.load(std::memory_order_acquire) != nullptr) {
    look_up(call_arguments);
  }
}

void MeasuredCall::look_up(const CallArguments& call_arguments) {
  const std::scoped_lock guard{engine().progress().lock()};

  // MPI_T may start a counter from a thread that must not enter the engine.
  engine().measure_traffic();

  if (call_arguments.peer != MPI_PROC_NULL) {
    measurement_.event.bytes = bytes_described(call_arguments.count, call_arguments.type);
  }
  const mpi::Communicator* comm = find_communicator(call_arguments.comm);
  if (comm != nullptr && profile::Timeline::of_process().is_recording()) {
    measurement_.communicator = label_of(*comm);
  }
}

MPI_Status* MeasuredCall::learn_from(MPI_Status* status) {
  status_ = status == MPI_STATUS_IGNORE ? &spare_status_ : status;
  return status_;
}

int MeasuredCall::returns(int code) {
  profile::Event& event = measurement_.event;
  if (code != MPI_SUCCESS) {
    event.bytes = 0;
  } else if (status_ != nullptr) {
    event.bytes = mpi::bytes_in(*status_);
    if (event.peer == MPI_ANY_SOURCE || event.tag == MPI_ANY_TAG) {
      event.peer = status_->MPI_SOURCE;
      event.tag = status_->MPI_TAG;
    }
  }
  return code;
}

}  // namespace weft::api
