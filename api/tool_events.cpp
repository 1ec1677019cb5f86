// MPI_T's events. Weft has no types of event and no sources, as the standard allows, so no index,
// name or handle is valid.
#include "api/tools_entries.hpp"
#include "base/error.hpp"

namespace weft::api {
namespace {

[[noreturn]] void throw_invalid_event_argument(int code) {
  base::fail(code, "Weft has no types of event, and no sources of events");
}

}  // namespace

int t_source_get_num() {
  return 0;
}

void t_source_get_info(int, char*, int*, char*, int*, MPI_T_source_order*, MPI_Count*, MPI_Count*,
                       MPI_Info*) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_INDEX);
}

MPI_Count t_source_get_timestamp(int) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_INDEX);
}

int t_event_get_num() {
  return 0;
}

int t_event_get_index(std::string_view) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_NAME);
}

void t_event_get_info(int, char*, int*, int*, MPI_Datatype*, MPI_Aint*, int*, MPI_T_enum*,
                      MPI_Info*, char*, int*, int*) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_INDEX);
}

MPI_T_event_registration t_event_handle_alloc(int, void*, const mpi::Info&) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_INDEX);
}

void t_event_handle_set_info(MPI_T_event_registration, const mpi::Info&) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_HANDLE);
}

MPI_Info t_event_handle_get_info(MPI_T_event_registration) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_HANDLE);
}

void t_event_handle_free(MPI_T_event_registration, void*, MPI_T_event_free_cb_function*) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_HANDLE);
}

void t_event_register_callback(MPI_T_event_registration, MPI_T_cb_safety, const mpi::Info&, void*,
                               MPI_T_event_cb_function*) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_HANDLE);
}

void t_event_callback_set_info(MPI_T_event_registration, MPI_T_cb_safety, const mpi::Info&) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_HANDLE);
}

MPI_Info t_event_callback_get_info(MPI_T_event_registration, MPI_T_cb_safety) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_HANDLE);
}

void t_event_set_dropped_handler(MPI_T_event_registration, MPI_T_event_dropped_cb_function*) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_HANDLE);
}

void t_event_read(MPI_T_event_instance, int, void*) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_HANDLE);
}

void t_event_copy(MPI_T_event_instance, void*) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_HANDLE);
}

MPI_Count t_event_get_timestamp(MPI_T_event_instance) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_HANDLE);
}

int t_event_get_source(MPI_T_event_instance) {
  throw_invalid_event_argument(MPI_T_ERR_INVALID_HANDLE);
}

}  // namespace weft::api
