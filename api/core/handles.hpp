// From handles to objects and back.
//
// Each to_ function throws its kind's error class for a handle that is null, freed or wild.
// new_handle gives the program a handle to an object, and free_handle takes one back and nulls it.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <memory>
#include <mutex>

#include "api/core/objects.hpp"
#include "mpi/object/error_handler.hpp"
#include "mpi/object/info.hpp"

namespace weft::api {

[[noreturn]] void throw_invalid_handle(MPI_Comm handle);
[[noreturn]] void throw_invalid_handle(MPI_Datatype handle);
[[noreturn]] void throw_invalid_handle(MPI_Op handle);
[[noreturn]] void throw_invalid_handle(MPI_Win handle);
[[noreturn]] void throw_invalid_handle(MPI_Request handle);

template <class Object, class Handle>
Object& found_or_throw(Object* object, Handle handle) {
  if (object == nullptr) [[unlikely]] {
    throw_invalid_handle(handle);
  }
  return *object;
}

// Null instead of an error.
inline mpi::Communicator* find_communicator(MPI_Comm handle) {
  const Objects& all = objects();
  if (handle == MPI_COMM_WORLD) {
    return all.world.get();
  }
  return handle == MPI_COMM_SELF ? all.self.get() : all.communicators.find(handle);
}

// Its handler takes the errors that belong to no object; null without the world model. MPI 4.0
// moved those from MPI_COMM_WORLD to MPI_COMM_SELF, and older programs set only the world's
// handler.
inline mpi::Communicator* communicator_for_other_errors() {
  const Objects& all = objects();
  return all.self_has_own_handler ? all.self.get() : all.world.get();
}

inline mpi::Communicator& to_communicator(MPI_Comm handle) {
  return found_or_throw(find_communicator(handle), handle);
}

inline datatype::Type& to_type(MPI_Datatype handle) {
  datatype::Type* type = datatype::Type::predefined(handle);
  return type != nullptr ? *type : found_or_throw(objects().types.find(handle), handle);
}

inline datatype::Operator& to_operator(MPI_Op handle) {
  datatype::Operator* op = datatype::Operator::predefined(handle);
  return op != nullptr ? *op : found_or_throw(objects().operators.find(handle), handle);
}

inline rma::Window& to_window(MPI_Win handle) {
  return found_or_throw(objects().windows.find(handle), handle);
}

inline mpi::Request& to_request(MPI_Request handle) {
  return found_or_throw(objects().requests.find(handle), handle);
}

// For calls that take only the requests that one function makes.
template <class Kind>
Kind& to_request_of(MPI_Request handle, const char* maker) {
  auto* request = dynamic_cast<Kind*>(&to_request(handle));
  if (request == nullptr) {
    base::fail(MPI_ERR_REQUEST, "the request was not made by {}", maker);
  }
  return *request;
}

const mpi::Group& to_group(MPI_Group handle);
io::File& to_file(MPI_File handle);
mpi::Session& to_session(MPI_Session handle);
mpi::MatchedMessage& to_message(MPI_Message handle);

// A null communicator gives MPI_COMM_NULL, and an empty group MPI_GROUP_EMPTY. A type that has a
// handle gets the same one again. Objects that know their own handle are told it.
MPI_Comm new_handle(base::Ref<mpi::Communicator> communicator);
MPI_Group new_handle(mpi::Group group);
MPI_Datatype new_handle(datatype::SharedType type);
MPI_Op new_handle(std::shared_ptr<datatype::Operator> op);

// These refuse predefined objects, other than MPI_GROUP_EMPTY. They run no attribute callbacks.
void free_handle(MPI_Comm& handle);
void free_handle(MPI_Group& handle);
void free_handle(MPI_Datatype& handle);
void free_handle(MPI_Op& handle);

// Info objects and error handlers outlive engines, and so are guarded by this lock instead of an
// engine's. The functions below take it themselves. Never enter the engine while holding it.
std::recursive_mutex& global_objects_lock();

mpi::Info& to_info(MPI_Info handle);
const mpi::Info& to_hints(MPI_Info handle);  // MPI_INFO_NULL is an empty info.
std::shared_ptr<mpi::ErrorHandler> to_error_handler(MPI_Errhandler handle);

// Null instead of an error.
std::shared_ptr<mpi::ErrorHandler> find_error_handler(MPI_Errhandler handle);

// A handler that has a handle gets the same one again. Predefined handlers may be freed.
MPI_Info new_handle(mpi::Info info);
MPI_Errhandler new_handle(std::shared_ptr<mpi::ErrorHandler> handler);
void free_handle(MPI_Info& handle);
void free_handle(MPI_Errhandler& handle);

}  // namespace weft::api
