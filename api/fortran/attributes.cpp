#include "api/fortran/attributes.hpp"

#include <map>
#include <memory>
#include <mutex>
#include <tuple>

namespace weft::fortran {
namespace {

struct AttributeState {
  std::mutex lock;
  std::map<const void*, std::unique_ptr<MPI_Aint>> integers;  // By their addresses.
  std::map<std::tuple<AnyProcedure*, AnyProcedure*, MPI_Aint>, KeyProcedures> keys;
};

// Never destroyed, because a program may finalise in an exit handler.
AttributeState& attribute_state() {
  static auto* const state = new AttributeState;
  return *state;
}

template <class Value>
void copy_as_it_is(const Value* value, Value* copy, int* keep, int* ierror) {
  *copy = *value;
  *keep = 1;
  *ierror = MPI_SUCCESS;
}

}  // namespace

void* to_attribute(MPI_Aint value) {
  AttributeState& state = attribute_state();
  auto integer = std::make_unique<MPI_Aint>(value);
  MPI_Aint* address = integer.get();
  const std::scoped_lock guard{state.lock};
  state.integers.emplace(address, std::move(integer));
  return address;
}

MPI_Aint from_attribute(void* attribute, int key) {
  switch (key) {
    case MPI_TAG_UB:
    case MPI_IO:
    case MPI_HOST:
    case MPI_WTIME_IS_GLOBAL:
    case MPI_APPNUM:
    case MPI_LASTUSEDCODE:
    case MPI_UNIVERSE_SIZE:
    case MPI_WIN_DISP_UNIT:
    case MPI_WIN_CREATE_FLAVOR:
    case MPI_WIN_MODEL:
      return *static_cast<const int*>(attribute);
    case MPI_WIN_SIZE:
      return *static_cast<const MPI_Aint*>(attribute);
    default:
      break;
  }
  AttributeState& state = attribute_state();
  const std::scoped_lock guard{state.lock};
  const auto integer = state.integers.find(attribute);
  return integer != state.integers.end() ? *integer->second : reinterpret_cast<MPI_Aint>(attribute);
}

void forget_attribute(void* attribute) {
  AttributeState& state = attribute_state();
  const std::scoped_lock guard{state.lock};
  state.integers.erase(attribute);
}

void* key_state(AnyProcedure* on_copy, AnyProcedure* on_delete, MPI_Aint extra_state) {
  AttributeState& state = attribute_state();
  const KeyProcedures procedures{on_copy, on_delete, extra_state};
  const std::scoped_lock guard{state.lock};
  return &state.keys.try_emplace({on_copy, on_delete, extra_state}, procedures).first->second;
}

// The predefined callbacks, which in Fortran are procedures that a program may call too.
#pragma GCC visibility push(default)
extern "C" {

void mpi_dup_fn_(int* /*owner*/, int* /*key*/, int* /*state*/, int* value, int* copy, int* keep,
                 int* ierror) {
  copy_as_it_is(value, copy, keep, ierror);
}

void mpi_comm_dup_fn_(int* /*owner*/, int* /*key*/, MPI_Aint* /*state*/, MPI_Aint* value,
                      MPI_Aint* copy, int* keep, int* ierror) {
  copy_as_it_is(value, copy, keep, ierror);
}

void mpi_null_copy_fn_(int* /*owner*/, int* /*key*/, void* /*state*/, void* /*value*/,
                       void* /*copy*/, int* keep, int* ierror) {
  *keep = 0;
  *ierror = MPI_SUCCESS;
}

void mpi_null_delete_fn_(int* /*owner*/, int* /*key*/, void* /*value*/, void* /*state*/,
                         int* ierror) {
  *ierror = MPI_SUCCESS;
}

[[gnu::alias("mpi_comm_dup_fn_")]] decltype(mpi_comm_dup_fn_) mpi_type_dup_fn_, mpi_win_dup_fn_;
[[gnu::alias("mpi_null_copy_fn_")]] decltype(mpi_null_copy_fn_) mpi_comm_null_copy_fn_,
    mpi_type_null_copy_fn_, mpi_win_null_copy_fn_;
[[gnu::alias("mpi_null_delete_fn_")]] decltype(mpi_null_delete_fn_) mpi_comm_null_delete_fn_,
    mpi_type_null_delete_fn_, mpi_win_null_delete_fn_;

}  // extern "C"
#pragma GCC visibility pop

}  // namespace weft::fortran
