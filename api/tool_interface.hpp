// What the functions of MPI_T share: their boundary, their handles and how they store outputs.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include "api/core/boundary.hpp"
#include "api/core/handle_table.hpp"
#include "base/error.hpp"
#include "diag/mpit/control_variables.hpp"
#include "diag/mpit/performance_variables.hpp"

namespace weft::api {

using PerformanceSession = std::set<MPI_T_pvar_handle>;

// It lasts from the first MPI_T_init_thread to the matching MPI_T_finalize, whatever engines do.
struct ToolObjects {
  int users = 0;
  HandleTable<MPI_T_cvar_handle, std::unique_ptr<mpit::ControlHandle>> controls;
  HandleTable<MPI_T_pvar_session, std::unique_ptr<PerformanceSession>> sessions;
  HandleTable<MPI_T_pvar_handle, std::unique_ptr<mpit::PerformanceHandle>> counters;
};

// Throws MPI_T_ERR_NOT_INITIALIZED if there are none.
ToolObjects& tool_objects();

// No call holds it together with an engine's lock, so tools may call from any thread or callback.
std::mutex& tool_lock();

// The exception that is being handled, as one of the MPI_T_ERR_ codes.
int current_tool_error(const char* call);

// Errors are returned, and never go to a handler.
template <class Body, class OnFailure>
int tool_boundary(const char* call, bool needs_initializing, Body body, OnFailure on_failure) {
  try {
    const std::scoped_lock guard{tool_lock()};
    if (needs_initializing) {
      tool_objects();
    }
    body();
    return MPI_SUCCESS;
  } catch (...) {
    on_failure();
    return current_tool_error(call);
  }
}

template <class Entry>
const Entry& entry_numbered(std::span<const Entry> entries, int index, std::string_view kind) {
  if (index < 0 || std::cmp_greater_equal(index, entries.size())) {
    base::fail(MPI_T_ERR_INVALID_INDEX, "there is no {} {} among the {}", kind, index,
               entries.size());
  }
  return entries[index];
}

template <class Entry>
int index_named(std::span<const Entry> entries, std::string_view name, std::string_view kind) {
  const auto entry = std::ranges::find(entries, name, &Entry::name);
  if (entry == entries.end()) {
    base::fail(MPI_T_ERR_INVALID_NAME, "there is no {} {:?}", kind, name);
  }
  return static_cast<int>(entry - entries.begin());
}

// A tool passes null for the outputs that it does not want.
template <class Value>
void store_if_wanted(Value* output, std::type_identity_t<Value> value) {
  store_if_given(output, value);
}

// `length` gives the buffer's size, and gets the size of the whole text with its ending null.
void store_if_wanted(char* room, int* length, std::string_view text);

}  // namespace weft::api
