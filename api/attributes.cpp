// Attributes and names, of communicators, datatypes and windows.
#include "api/attributes.hpp"

#include <limits>
#include <optional>

#include "api/attributes_entries.hpp"
#include "api/windows_entries.hpp"
#include "mpi/object/error_codes.hpp"
#include "mpi/rma/window.hpp"

namespace weft::api {
namespace {

using mpi::AnyHandle;
using mpi::Attributes;
using mpi::Communicator;
using mpi::ObjectKind;

template <class Handle>
using CopyFunction = int(Handle, int, void*, void*, void*, int*);

template <class Handle>
using DeleteFunction = int(Handle, int, void*, void*);

// The ABI's predefined callbacks are not functions: the null ones are null, and `dup` is 1.
template <class Handle>
int create_key(ObjectKind kind, CopyFunction<Handle>* on_copy, CopyFunction<Handle>* dup,
               DeleteFunction<Handle>* on_delete, void* state) {
  mpi::AttributeKey key{.kind = kind};
  if (on_copy == dup) {
    key.on_copy = [](AnyHandle /*from*/, int /*number*/, void* value, std::optional<void*>& copy) {
      copy = value;
      return MPI_SUCCESS;
    };
  } else if (on_copy != nullptr) {
    key.on_copy = [=](AnyHandle from, int number, void* value, std::optional<void*>& copy) {
      void* result = nullptr;
      int keep = 0;
      const int code = on_copy(static_cast<Handle>(from), number, state, value, &result, &keep);
      if (keep != 0) {
        copy = result;
      }
      return code;
    };
  }
  if (on_delete != nullptr) {
    key.on_delete = [=](AnyHandle owner, int number, void* value) {
      return on_delete(static_cast<Handle>(owner), number, value, state);
    };
  }
  return objects().attribute_keys.add(std::move(key));
}

void free_key(ObjectKind kind, int& number) {
  objects().attribute_keys.free(number, kind);
  number = MPI_KEYVAL_INVALID;
}

auto communicator_key(int number) {
  return objects().attribute_keys.find(number, ObjectKind::communicator);
}

auto type_key(int number) {
  return objects().attribute_keys.find(number, ObjectKind::datatype);
}

auto window_key(int number) {
  return objects().attribute_keys.find(number, ObjectKind::window);
}

// Every communicator has these, as in other MPIs, though the standard asks it only of the world.
const int* predefined_attribute(int key) {
  static constexpr int largest_tag = std::numeric_limits<int>::max();
  static constexpr int no_host = MPI_PROC_NULL;
  static constexpr int any_rank_can_do_io = MPI_ANY_SOURCE;
  static constexpr int clocks_are_global = 0;
  static const int app_number = engine().job().app_number();
  static const int universe_size = engine().job().universe_size();
  switch (key) {
    case MPI_TAG_UB:
      return &largest_tag;
    case MPI_HOST:
      return &no_host;
    case MPI_IO:
      return &any_rank_can_do_io;
    case MPI_WTIME_IS_GLOBAL:
      return &clocks_are_global;
    case MPI_APPNUM:
      return &app_number;
    case MPI_UNIVERSE_SIZE:
      return &universe_size;
    case MPI_LASTUSEDCODE:
      return &mpi::ErrorCodes::of_process().last_class();
    default:
      return nullptr;
  }
}

void report(std::optional<void*> found, void*& value, bool& flag) {
  flag = found.has_value();
  if (found) {
    value = *found;
  }
}

Attributes& attributes_of(MPI_Datatype type) {
  return objects().type_attributes[type];
}

Attributes::Owner as_owner(MPI_Datatype type) {
  return {type, engine().progress().lock()};
}

// Cut to fit. Trailing spaces do not count, since Fortran pads with them.
std::string to_name(std::string_view text) {
  const std::string_view name = text.substr(0, MPI_MAX_OBJECT_NAME - 1);
  return std::string{name.substr(0, name.find_last_not_of(' ') + 1)};
}

}  // namespace

int comm_create_keyval(MPI_Comm_copy_attr_function* comm_copy_attr_fn,
                       MPI_Comm_delete_attr_function* comm_delete_attr_fn, void* extra_state) {
  return create_key(ObjectKind::communicator, comm_copy_attr_fn, MPI_COMM_DUP_FN,
                    comm_delete_attr_fn, extra_state);
}

void comm_free_keyval(int& comm_keyval) {
  free_key(ObjectKind::communicator, comm_keyval);
}

void comm_set_attr(Communicator& comm, int comm_keyval, void* attribute_val) {
  comm.attributes.set(comm.as_attribute_owner(), communicator_key(comm_keyval), attribute_val);
}

void comm_get_attr(Communicator& comm, int comm_keyval, void*& attribute_val, bool& flag) {
  if (const int* predefined = predefined_attribute(comm_keyval)) {
    report(const_cast<int*>(predefined), attribute_val, flag);
  } else {
    report(comm.attributes.find(*communicator_key(comm_keyval)), attribute_val, flag);
  }
}

void comm_delete_attr(Communicator& comm, int comm_keyval) {
  comm.attributes.erase(comm.as_attribute_owner(), *communicator_key(comm_keyval));
}

void comm_set_name(Communicator& comm, std::string_view comm_name) {
  comm.name = to_name(comm_name);
}

std::string comm_get_name(MPI_Comm comm) {
  return comm == MPI_COMM_NULL ? "MPI_COMM_NULL" : to_communicator(comm).name;
}

int type_create_keyval(MPI_Type_copy_attr_function* type_copy_attr_fn,
                       MPI_Type_delete_attr_function* type_delete_attr_fn, void* extra_state) {
  return create_key(ObjectKind::datatype, type_copy_attr_fn, MPI_TYPE_DUP_FN, type_delete_attr_fn,
                    extra_state);
}

void type_free_keyval(int& type_keyval) {
  free_key(ObjectKind::datatype, type_keyval);
}

void type_set_attr(datatype::Type& datatype, int type_keyval, void* attribute_val) {
  MPI_Datatype type = datatype.handle();
  attributes_of(type).set(as_owner(type), type_key(type_keyval), attribute_val);
}

void type_get_attr(datatype::Type& datatype, int type_keyval, void*& attribute_val, bool& flag) {
  report(attributes_of(datatype.handle()).find(*type_key(type_keyval)), attribute_val, flag);
}

void type_delete_attr(datatype::Type& datatype, int type_keyval) {
  MPI_Datatype type = datatype.handle();
  attributes_of(type).erase(as_owner(type), *type_key(type_keyval));
}

void type_set_name(datatype::Type& datatype, std::string_view type_name) {
  datatype.set_name(to_name(type_name));
}

std::string type_get_name(MPI_Datatype datatype) {
  return datatype == MPI_DATATYPE_NULL ? "MPI_DATATYPE_NULL" : to_type(datatype).name();
}

int win_create_keyval(MPI_Win_copy_attr_function* win_copy_attr_fn,
                      MPI_Win_delete_attr_function* win_delete_attr_fn, void* extra_state) {
  return create_key(ObjectKind::window, win_copy_attr_fn, MPI_WIN_DUP_FN, win_delete_attr_fn,
                    extra_state);
}

void win_free_keyval(int& win_keyval) {
  free_key(ObjectKind::window, win_keyval);
}

void win_set_attr(rma::Window& win, int win_keyval, void* attribute_val) {
  win.attributes.set(win.as_attribute_owner(), window_key(win_keyval), attribute_val);
}

void win_get_attr(rma::Window& win, int win_keyval, void*& attribute_val, bool& flag) {
  const std::optional<void*> predefined = win.predefined_attribute(win_keyval);
  report(predefined ? predefined : win.attributes.find(*window_key(win_keyval)), attribute_val,
         flag);
}

void win_delete_attr(rma::Window& win, int win_keyval) {
  win.attributes.erase(win.as_attribute_owner(), *window_key(win_keyval));
}

void win_set_name(rma::Window& win, std::string_view win_name) {
  win.set_name(to_name(win_name));
}

std::string win_get_name(MPI_Win win) {
  return win == MPI_WIN_NULL ? "MPI_WIN_NULL" : to_window(win).name();
}

void copy_type_attributes(MPI_Datatype from, MPI_Datatype to) {
  if (objects().type_attributes.contains(from)) {
    attributes_of(from).copy_to(as_owner(from), attributes_of(to));
  }
}

void delete_type_attributes(MPI_Datatype handle) {
  Objects& all = objects();
  const bool is_last = all.types.find(handle) != nullptr && !all.types.shared(handle);
  if (is_last && all.type_attributes.contains(handle)) {
    attributes_of(handle).clear(as_owner(handle));
    all.type_attributes.erase(handle);
  }
}

}  // namespace weft::api
