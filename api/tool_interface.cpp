// The beginning and end of MPI_T, and its categories.
#include "api/tool_interface.hpp"

#include <vector>

#include "api/tools_entries.hpp"
#include "base/config/process_settings.hpp"
#include "diag/mpit/categories.hpp"
#include "mpi/object/error_codes.hpp"

namespace weft::api {
namespace {

// A plain pointer, because tools finalize in exit handlers.
ToolObjects* open_tool_objects = nullptr;

const mpit::Category& to_category(int index) {
  return entry_numbered(mpit::categories(), index, "category");
}

void store_indices(std::span<int> room, const std::vector<int>& indices) {
  std::copy_n(indices.begin(), std::min(room.size(), indices.size()), room.begin());
}

}  // namespace

ToolObjects& tool_objects() {
  if (open_tool_objects == nullptr) {
    base::fail(MPI_T_ERR_NOT_INITIALIZED, "call MPI_T_init_thread first");
  }
  return *open_tool_objects;
}

std::mutex& tool_lock() {
  static auto* const lock = new std::mutex;
  return *lock;
}

int current_tool_error(const char* call) {
  const base::Error error = base::current_error();
  int code = error.code();
  if (code < MPI_T_ERR_CANNOT_INIT) {
    code = code == MPI_ERR_NO_MEM ? MPI_T_ERR_MEMORY : MPI_T_ERR_INVALID;
  }
  mpi::remember_cause(call, base::Error{code, error.what()});
  return code;
}

void store_if_wanted(char* room, int* length, std::string_view text) {
  if (length == nullptr) {
    return;
  }
  if (room != nullptr && *length > 0) {
    room[text.copy(room, *length - 1)] = '\0';
  }
  *length = static_cast<int>(text.size() + 1);
}

int t_init_thread(int required) {
  if (required != MPI_THREAD_SINGLE && required != MPI_THREAD_FUNNELED &&
      required != MPI_THREAD_SERIALIZED && required != MPI_THREAD_MULTIPLE) {
    base::fail(MPI_T_ERR_INVALID, "{} is not one of the MPI_THREAD_ levels", required);
  }
  try {
    base::ProcessSettings::instance().current();
  } catch (const base::Error& bad_setting) {
    base::fail(MPI_T_ERR_CANNOT_INIT, "{}", bad_setting.what());
  }
  if (open_tool_objects == nullptr) {
    open_tool_objects = new ToolObjects;
  }
  ++open_tool_objects->users;
  return required;
}

void t_finalize() {
  if (--tool_objects().users == 0) {
    delete std::exchange(open_tool_objects, nullptr);
  }
}

int t_category_get_num() {
  return static_cast<int>(mpit::categories().size());
}

int t_category_get_index(std::string_view name) {
  return index_named(mpit::categories(), name, "category");
}

void t_category_get_info(int cat_index, char* name, int* name_len, char* desc, int* desc_len,
                         int* num_cvars, int* num_pvars, int* num_categories) {
  const mpit::Category& category = to_category(cat_index);
  store_if_wanted(name, name_len, category.name);
  store_if_wanted(desc, desc_len, category.description);
  store_if_wanted(num_cvars, static_cast<int>(category.control_variables.size()));
  store_if_wanted(num_pvars, static_cast<int>(category.performance_variables.size()));
  store_if_wanted(num_categories, static_cast<int>(category.categories.size()));
}

int t_category_get_num_events(int cat_index) {
  to_category(cat_index);
  return 0;
}

void t_category_get_cvars(int cat_index, std::span<int> indices) {
  store_indices(indices, to_category(cat_index).control_variables);
}

void t_category_get_pvars(int cat_index, std::span<int> indices) {
  store_indices(indices, to_category(cat_index).performance_variables);
}

void t_category_get_events(int cat_index, std::span<int> /*indices*/) {
  to_category(cat_index);
}

void t_category_get_categories(int cat_index, std::span<int> indices) {
  store_indices(indices, to_category(cat_index).categories);
}

// Every category is there from the start.
int t_category_changed() {
  return 0;
}

}  // namespace weft::api
