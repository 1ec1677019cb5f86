#include "api/fortran/callbacks.hpp"

#include <forward_list>
#include <memory>
#include <mutex>

namespace weft::fortran {
namespace {

struct RequestProcedures {
  AnyProcedure* query;
  AnyProcedure* free;
  AnyProcedure* cancel;
  MPI_Aint extra_state;
  MPI_Aint* variable;  // Where extra_state came from, which may be gone.

  // The standard passes the state by value. Other MPIs pass the variable, and programs count on
  // seeing what their procedures store there, so a change is written through.
  template <class... Arguments>
  int run(AnyProcedure* procedure, Arguments*... arguments) {
    const MPI_Aint before = extra_state;
    int code = MPI_SUCCESS;
    call(procedure, &extra_state, arguments..., &code);
    if (extra_state != before) {
      *variable = extra_state;
    }
    return code;
  }
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// Never called: only their addresses matter.
void mpi_conversion_fn_null_() {}
void mpi_conversion_fn_null_c_() {}

}  // extern "C"
#pragma GCC visibility pop

void* request_state(AnyProcedure* query, AnyProcedure* free, AnyProcedure* cancel,
                    MPI_Aint* extra_state) {
  return new RequestProcedures{query, free, cancel, *extra_state, extra_state};
}

int query_request(void* state, MPI_Status* status) {
  auto& procedures = *static_cast<RequestProcedures*>(state);
  return procedures.run(procedures.query, status);
}

int free_request(void* state) {
  const std::unique_ptr<RequestProcedures> procedures{static_cast<RequestProcedures*>(state)};
  return procedures->run(procedures->free);
}

int cancel_request(void* state, int complete) {
  auto& procedures = *static_cast<RequestProcedures*>(state);
  return procedures.run(procedures.cancel, &complete);
}

void* datarep_state(AnyProcedure* read, AnyProcedure* write, AnyProcedure* extent,
                    MPI_Aint extra_state) {
  static std::mutex lock;
  static auto* const all = new std::forward_list<Datarep>;
  const std::scoped_lock guard{lock};
  return &all->emplace_front(Datarep{read, write, extent, extra_state});
}

int file_extent(MPI_Datatype datatype, MPI_Aint* extent, void* state) {
  Datarep datarep = *static_cast<const Datarep*>(state);
  int type = to_fortran(datatype);
  int code = MPI_SUCCESS;
  call(datarep.extent, &type, extent, &datarep.extra_state, &code);
  return code;
}

bool is_no_conversion(AnyProcedure* procedure) {
  return procedure == mpi_conversion_fn_null_ || procedure == mpi_conversion_fn_null_c_;
}

}  // namespace weft::fortran
