// Attributes, which are integers in Fortran and pointers in C. As the standard has it, C sees a
// pointer to an integer that Fortran has set, and Fortran sees the address that C has set.
//
// `Value` is MPI_Aint, or int in the functions of MPI-1.
#pragma once

#include <mpi.h>

#include "api/fortran/callbacks.hpp"
#include "api/fortran/handles.hpp"
#include "base/immovable.hpp"

namespace weft::fortran {

// Stores the integer until forget_attribute. Only a key that Fortran made reports a deletion, so
// under a key that C made the integer is never freed.
void* to_attribute(MPI_Aint value);
MPI_Aint from_attribute(void* attribute, int key);
void forget_attribute(void* attribute);

template <class Value>
class AttributeOutput : base::Immovable {
 public:
  AttributeOutput(Value* value, int key) : value_{value}, key_{key} {}
  ~AttributeOutput() {
    if (attribute_ != this) {
      *value_ = static_cast<Value>(from_attribute(attribute_, key_));
    }
  }

  operator void*() { return &attribute_; }

 private:
  Value* value_;
  int key_;
  void* attribute_ = this;  // Until the call finds one.
};

struct KeyProcedures {
  AnyProcedure* on_copy;
  AnyProcedure* on_delete;
  MPI_Aint extra_state;
};

// Nothing tells when a key's last attribute has gone, so the state stays, and equal keys share it.
void* key_state(AnyProcedure* on_copy, AnyProcedure* on_delete, MPI_Aint extra_state);

template <class CHandle, class Value>
int copy_attribute(CHandle owner, int key, void* state, void* attribute, void* copy, int* keep) {
  const auto& procedures = *static_cast<const KeyProcedures*>(state);
  int handle = to_fortran(owner);
  auto extra_state = static_cast<Value>(procedures.extra_state);
  auto value = static_cast<Value>(from_attribute(attribute, key));
  Value new_value = 0;
  int code = MPI_SUCCESS;
  call(procedures.on_copy, &handle, &key, &extra_state, &value, &new_value, keep, &code);
  if (code == MPI_SUCCESS && *keep != 0) {
    // A pointer that C has set stays one, if it is copied as it is.
    const bool is_pointer = new_value == reinterpret_cast<MPI_Aint>(attribute);
    *static_cast<void**>(copy) = is_pointer ? attribute : to_attribute(new_value);
  }
  return code;
}

template <class CHandle, class Value>
int delete_attribute(CHandle owner, int key, void* attribute, void* state) {
  const auto& procedures = *static_cast<const KeyProcedures*>(state);
  int handle = to_fortran(owner);
  auto extra_state = static_cast<Value>(procedures.extra_state);
  auto value = static_cast<Value>(from_attribute(attribute, key));
  int code = MPI_SUCCESS;
  call(procedures.on_delete, &handle, &key, &value, &extra_state, &code);
  if (code == MPI_SUCCESS) {
    forget_attribute(attribute);
  }
  return code;
}

}  // namespace weft::fortran
