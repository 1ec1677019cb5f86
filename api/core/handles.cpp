#include "api/core/handles.hpp"

#include <string_view>
#include <utility>

#include "mpi/object/environment_info.hpp"

namespace weft::api {
namespace {

struct GlobalObjects {
  std::recursive_mutex lock;
  HandleTable<MPI_Info, std::unique_ptr<mpi::Info>> infos;
  HandleTable<MPI_Errhandler, std::shared_ptr<mpi::ErrorHandler>> error_handlers;
  mpi::Info environment = mpi::own_description();
  const mpi::Info no_hints{};
};

// Never destroyed, because a program's own exit handlers may use them.
GlobalObjects& global_objects() {
  static auto* const all = new GlobalObjects;
  return *all;
}

template <class Handle>
[[noreturn]] void throw_invalid(int code, std::string_view noun, Handle handle, Handle null,
                                std::string_view null_name) {
  if (handle == null) {
    base::fail(code, "the {} is {}", noun, null_name);
  }
  base::fail(code, "{:#x} is no {}: it has been freed, or was never created", bits_of(handle),
             noun);
}

// Leaves the handle null, and returns the object if no other copy of the handle is left.
template <class Handle, class Owner>
Owner release(HandleTable<Handle, Owner>& table, Handle& handle, Handle null) {
  return table.release(std::exchange(handle, null));
}

}  // namespace

void throw_invalid_handle(MPI_Comm handle) {
  if (handle == MPI_COMM_WORLD || handle == MPI_COMM_SELF) {
    base::fail(MPI_ERR_COMM, "{} exists only between MPI_Init and MPI_Finalize",
               handle == MPI_COMM_WORLD ? "MPI_COMM_WORLD" : "MPI_COMM_SELF");
  }
  throw_invalid(MPI_ERR_COMM, "communicator", handle, MPI_COMM_NULL, "MPI_COMM_NULL");
}

void throw_invalid_handle(MPI_Datatype handle) {
  throw_invalid(MPI_ERR_TYPE, "datatype", handle, MPI_DATATYPE_NULL, "MPI_DATATYPE_NULL");
}

void throw_invalid_handle(MPI_Op handle) {
  throw_invalid(MPI_ERR_OP, "operator", handle, MPI_OP_NULL, "MPI_OP_NULL");
}

void throw_invalid_handle(MPI_Win handle) {
  throw_invalid(MPI_ERR_WIN, "window", handle, MPI_WIN_NULL, "MPI_WIN_NULL");
}

void throw_invalid_handle(MPI_Request handle) {
  throw_invalid(MPI_ERR_REQUEST, "request", handle, MPI_REQUEST_NULL, "MPI_REQUEST_NULL");
}

const mpi::Group& to_group(MPI_Group handle) {
  static const mpi::Group empty;
  const mpi::Group* group = handle == MPI_GROUP_EMPTY ? &empty : objects().groups.find(handle);
  if (group == nullptr) {
    throw_invalid(MPI_ERR_GROUP, "group", handle, MPI_GROUP_NULL, "MPI_GROUP_NULL");
  }
  return *group;
}

io::File& to_file(MPI_File handle) {
  io::File* file = objects().files.find(handle);
  if (file == nullptr) {
    throw_invalid(MPI_ERR_FILE, "file", handle, MPI_FILE_NULL, "MPI_FILE_NULL");
  }
  return *file;
}

mpi::Session& to_session(MPI_Session handle) {
  mpi::Session* session = objects().sessions.find(handle);
  if (session == nullptr) {
    throw_invalid(MPI_ERR_SESSION, "session", handle, MPI_SESSION_NULL, "MPI_SESSION_NULL");
  }
  return *session;
}

mpi::MatchedMessage& to_message(MPI_Message handle) {
  mpi::MatchedMessage* message = objects().messages.find(handle);
  if (message == nullptr) {
    throw_invalid(MPI_ERR_REQUEST, "message", handle, MPI_MESSAGE_NULL, "MPI_MESSAGE_NULL");
  }
  return *message;
}

MPI_Comm new_handle(base::Ref<mpi::Communicator> communicator) {
  if (!communicator) {
    return MPI_COMM_NULL;
  }
  mpi::Communicator& object = *communicator;
  object.handle = objects().communicators.add(std::move(communicator));
  return object.handle;
}

MPI_Group new_handle(mpi::Group group) {
  if (group.empty()) {
    return MPI_GROUP_EMPTY;
  }
  return objects().groups.add(std::make_unique<mpi::Group>(std::move(group)));
}

MPI_Datatype new_handle(datatype::SharedType type) {
  datatype::Type& object = *type;
  auto& types = objects().types;
  if (types.find(object.handle()) == &object) {
    types.share(object.handle());
  } else if (datatype::Type::predefined(object.handle()) == nullptr) {
    object.set_handle(types.add(std::move(type)));
  }
  return object.handle();
}

MPI_Op new_handle(std::shared_ptr<datatype::Operator> op) {
  return objects().operators.add(std::move(op));
}

void free_handle(MPI_Comm& handle) {
  mpi::Communicator& communicator = to_communicator(handle);
  if (objects().communicators.find(handle) != &communicator) {
    base::fail(MPI_ERR_COMM, "a predefined communicator cannot be freed");
  }
  communicator.is_freed = true;
  release(objects().communicators, handle, MPI_COMM_NULL);
}

void free_handle(MPI_Group& handle) {
  if (to_group(handle).empty()) {
    handle = MPI_GROUP_NULL;
  } else {
    release(objects().groups, handle, MPI_GROUP_NULL);
  }
}

void free_handle(MPI_Datatype& handle) {
  if (&to_type(handle) == datatype::Type::predefined(handle)) {
    base::fail(MPI_ERR_TYPE, "a predefined datatype cannot be freed");
  }
  release(objects().types, handle, MPI_DATATYPE_NULL);
}

void free_handle(MPI_Op& handle) {
  if (!to_operator(handle).is_user()) {
    base::fail(MPI_ERR_OP, "a predefined operator cannot be freed");
  }
  release(objects().operators, handle, MPI_OP_NULL);
}

std::recursive_mutex& global_objects_lock() {
  return global_objects().lock;
}

mpi::Info& to_info(MPI_Info handle) {
  const std::scoped_lock guard{global_objects_lock()};
  GlobalObjects& all = global_objects();
  mpi::Info* info = handle == MPI_INFO_ENV ? &all.environment : all.infos.find(handle);
  if (info == nullptr) {
    throw_invalid(MPI_ERR_INFO, "info object", handle, MPI_INFO_NULL, "MPI_INFO_NULL");
  }
  return *info;
}

const mpi::Info& to_hints(MPI_Info handle) {
  return handle == MPI_INFO_NULL ? global_objects().no_hints : to_info(handle);
}

std::shared_ptr<mpi::ErrorHandler> find_error_handler(MPI_Errhandler handle) {
  const std::scoped_lock guard{global_objects_lock()};
  const auto& table = global_objects().error_handlers;
  return table.find(handle) != nullptr ? table.owner(handle)
                                       : mpi::ErrorHandler::predefined(handle);
}

std::shared_ptr<mpi::ErrorHandler> to_error_handler(MPI_Errhandler handle) {
  auto handler = find_error_handler(handle);
  if (!handler) {
    throw_invalid(MPI_ERR_ERRHANDLER, "error handler", handle, MPI_ERRHANDLER_NULL,
                  "MPI_ERRHANDLER_NULL");
  }
  return handler;
}

MPI_Info new_handle(mpi::Info info) {
  const std::scoped_lock guard{global_objects_lock()};
  return global_objects().infos.add(std::make_unique<mpi::Info>(std::move(info)));
}

MPI_Errhandler new_handle(std::shared_ptr<mpi::ErrorHandler> handler) {
  const std::scoped_lock guard{global_objects_lock()};
  mpi::ErrorHandler& object = *handler;
  if (object.handle() == MPI_ERRHANDLER_NULL) {
    object.set_handle(global_objects().error_handlers.add(std::move(handler)));
  } else if (!object.is_predefined()) {
    global_objects().error_handlers.share(object.handle());
  }
  return object.handle();
}

void free_handle(MPI_Info& handle) {
  const std::scoped_lock guard{global_objects_lock()};
  if (&to_info(handle) == &global_objects().environment) {
    base::fail(MPI_ERR_INFO, "MPI_INFO_ENV cannot be freed");
  }
  release(global_objects().infos, handle, MPI_INFO_NULL);
}

void free_handle(MPI_Errhandler& handle) {
  const std::scoped_lock guard{global_objects_lock()};
  if (to_error_handler(handle)->is_predefined()) {
    handle = MPI_ERRHANDLER_NULL;
  } else if (const auto last =
                 release(global_objects().error_handlers, handle, MPI_ERRHANDLER_NULL)) {
    last->set_handle(MPI_ERRHANDLER_NULL);
  }
}

}  // namespace weft::api
