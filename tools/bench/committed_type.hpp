// Commits a derived datatype, and frees it in the end.
#pragma once

#include <mpi.h>

namespace weft::bench {

class CommittedType {
 public:
  explicit CommittedType(MPI_Datatype type) : handle_{type} { MPI_Type_commit(&handle_); }
  CommittedType(const CommittedType&) = delete;
  CommittedType& operator=(const CommittedType&) = delete;
  ~CommittedType() { MPI_Type_free(&handle_); }

  MPI_Datatype handle() const { return handle_; }

 private:
  MPI_Datatype handle_;
};

}  // namespace weft::bench
