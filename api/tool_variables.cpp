// MPI_T's control variables with their enumerations, and its performance variables.
#include <vector>

#include "api/core/boundary.hpp"
#include "api/tool_interface.hpp"
#include "api/tools_entries.hpp"

namespace weft::api {
namespace {

using mpit::PerformanceHandle;

const base::Setting& to_setting(int index) {
  return entry_numbered(base::settings_table(), index, "control variable");
}

// An enumeration's handle is the index of its setting, counted from 1.
MPI_T_enum enumeration_of(int index) {
  return mpit::items_of(to_setting(index)).empty() ? MPI_T_ENUM_NULL
                                                   : convert_handle<MPI_T_enum>(index + 1);
}

const base::Setting& enumerated_setting(MPI_T_enum handle) {
  const std::uintptr_t index = bits_of(handle) - 1;
  const auto settings = base::settings_table();
  if (index >= settings.size() || mpit::items_of(settings[index]).empty()) {
    base::fail(MPI_T_ERR_INVALID_HANDLE, "the handle is not that of an enumeration");
  }
  return settings[index];
}

const mpit::ControlHandle& to_control(MPI_T_cvar_handle handle) {
  const mpit::ControlHandle* control = tool_objects().controls.find(handle);
  if (control == nullptr) {
    base::fail(MPI_T_ERR_INVALID_HANDLE, "the control variable's handle is null, freed or wild");
  }
  return *control;
}

const mpit::PerformanceVariable& to_performance_variable(int index) {
  return entry_numbered(mpit::performance_variables(), index, "performance variable");
}

PerformanceSession& to_performance_session(MPI_T_pvar_session handle) {
  PerformanceSession* session = tool_objects().sessions.find(handle);
  if (session == nullptr) {
    base::fail(MPI_T_ERR_INVALID_SESSION, "the session's handle is null, freed or wild");
  }
  return *session;
}

PerformanceHandle& to_counter(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  if (!to_performance_session(session).contains(handle)) {
    base::fail(MPI_T_ERR_INVALID_HANDLE, "the handle is not that of one variable in this session");
  }
  return *tool_objects().counters.find(handle);
}

void apply_to_counters(MPI_T_pvar_session session, MPI_T_pvar_handle handle,
                       void (PerformanceHandle::*action)()) {
  if (handle != MPI_T_PVAR_ALL_HANDLES) {
    (to_counter(session, handle).*action)();
    return;
  }
  for (MPI_T_pvar_handle each : to_performance_session(session)) {
    (to_counter(session, each).*action)();
  }
}

template <class Memory>
Memory* tool_buffer(Memory* buffer, int count) {
  if (buffer == nullptr && count != 0) {
    throw_null_argument("buf");
  }
  return buffer;
}

}  // namespace

void t_enum_get_info(MPI_T_enum enumtype, int* num, char* name, int* name_len) {
  const base::Setting& setting = enumerated_setting(enumtype);
  store_if_wanted(num, static_cast<int>(mpit::items_of(setting).size()));
  store_if_wanted(name, name_len, setting.name);
}

void t_enum_get_item(MPI_T_enum enumtype, int index, int* value, char* name, int* name_len) {
  const std::vector<std::string_view> items = mpit::items_of(enumerated_setting(enumtype));
  store_if_wanted(name, name_len, entry_numbered(std::span{items}, index, "item"));
  store_if_wanted(value, index);
}

int t_cvar_get_num() {
  return static_cast<int>(base::settings_table().size());
}

int t_cvar_get_index(std::string_view name) {
  return index_named(base::settings_table(), name, "control variable");
}

void t_cvar_get_info(int cvar_index, char* name, int* name_len, int* verbosity,
                     MPI_Datatype* datatype, MPI_T_enum* enumtype, char* desc, int* desc_len,
                     int* bind, int* scope) {
  const base::Setting& setting = to_setting(cvar_index);
  store_if_wanted(name, name_len, setting.name);
  store_if_wanted(verbosity, MPI_T_VERBOSITY_USER_BASIC);
  store_if_wanted(datatype, mpit::datatype_of(setting));
  store_if_wanted(enumtype, enumeration_of(cvar_index));
  store_if_wanted(desc, desc_len, setting.description);
  store_if_wanted(bind, MPI_T_BIND_NO_OBJECT);
  store_if_wanted(scope, MPI_T_SCOPE_ALL_EQ);
}

void t_cvar_handle_alloc(int cvar_index, void* /*obj_handle*/, MPI_T_cvar_handle& handle,
                         int& count) {
  handle =
      tool_objects().controls.add(std::make_unique<mpit::ControlHandle>(to_setting(cvar_index)));
  count = to_control(handle).count();
}

void t_cvar_handle_free(MPI_T_cvar_handle& handle) {
  to_control(handle);
  tool_objects().controls.release(std::exchange(handle, MPI_T_CVAR_HANDLE_NULL));
}

void t_cvar_read(MPI_T_cvar_handle handle, void* buf) {
  const mpit::ControlHandle& control = to_control(handle);
  control.read(tool_buffer(buf, control.count()));
}

void t_cvar_write(MPI_T_cvar_handle handle, const void* buf) {
  const mpit::ControlHandle& control = to_control(handle);
  control.write(tool_buffer(buf, control.count()));
}

int t_pvar_get_num() {
  return static_cast<int>(mpit::performance_variables().size());
}

int t_pvar_get_index(std::string_view name, int var_class) {
  const int index = index_named(mpit::performance_variables(), name, "performance variable");
  if (to_performance_variable(index).variable_class != var_class) {
    base::fail(MPI_T_ERR_INVALID_NAME, "{} is not of class {}", name, var_class);
  }
  return index;
}

void t_pvar_get_info(int pvar_index, char* name, int* name_len, int* verbosity, int* var_class,
                     MPI_Datatype* datatype, MPI_T_enum* enumtype, char* desc, int* desc_len,
                     int* bind, int* readonly, int* continuous, int* atomic) {
  const mpit::PerformanceVariable& variable = to_performance_variable(pvar_index);
  const bool is_detail = variable.topic == mpit::Topic::calls;
  store_if_wanted(name, name_len, variable.name);
  store_if_wanted(verbosity, is_detail ? MPI_T_VERBOSITY_USER_DETAIL : MPI_T_VERBOSITY_USER_BASIC);
  store_if_wanted(var_class, variable.variable_class);
  store_if_wanted(datatype, variable.datatype());
  store_if_wanted(enumtype, MPI_T_ENUM_NULL);
  store_if_wanted(desc, desc_len, variable.description);
  store_if_wanted(bind, MPI_T_BIND_NO_OBJECT);
  store_if_wanted(readonly, 0);
  store_if_wanted(continuous, 0);
  store_if_wanted(atomic, 1);
}

MPI_T_pvar_session t_pvar_session_create() {
  return tool_objects().sessions.add(std::make_unique<PerformanceSession>());
}

void t_pvar_session_free(MPI_T_pvar_session& session) {
  for (MPI_T_pvar_handle handle : to_performance_session(session)) {
    tool_objects().counters.release(handle);
  }
  tool_objects().sessions.release(std::exchange(session, MPI_T_PVAR_SESSION_NULL));
}

void t_pvar_handle_alloc(MPI_T_pvar_session session, int pvar_index, void* /*obj_handle*/,
                         MPI_T_pvar_handle& handle, int& count) {
  PerformanceSession& members = to_performance_session(session);
  handle = tool_objects().counters.add(
      std::make_unique<PerformanceHandle>(to_performance_variable(pvar_index)));
  members.insert(handle);
  count = to_counter(session, handle).count();
}

void t_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle& handle) {
  to_counter(session, handle);
  to_performance_session(session).erase(handle);
  tool_objects().counters.release(std::exchange(handle, MPI_T_PVAR_HANDLE_NULL));
}

void t_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  apply_to_counters(session, handle, &PerformanceHandle::start);
}

void t_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  apply_to_counters(session, handle, &PerformanceHandle::stop);
}

void t_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  apply_to_counters(session, handle, &PerformanceHandle::reset);
}

void t_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buf) {
  PerformanceHandle& counter = to_counter(session, handle);
  counter.read(tool_buffer(buf, counter.count()));
}

void t_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void* buf) {
  PerformanceHandle& counter = to_counter(session, handle);
  counter.write(tool_buffer(buf, counter.count()));
}

void t_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buf) {
  PerformanceHandle& counter = to_counter(session, handle);
  counter.read_and_reset(tool_buffer(buf, counter.count()));
}

}  // namespace weft::api
