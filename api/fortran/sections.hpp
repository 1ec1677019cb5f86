// The buffers of one call of mpi_f08, which may be array sections with gaps, such as a(2, :).
//
// A contiguous buffer is passed on untouched. A section becomes a datatype where a datatype can
// describe it, and a contiguous copy elsewhere.
#pragma once

#include <mpi.h>

#include <string>
#include <vector>

#include "api/fortran/section_copy.hpp"
#include "api/fortran/shape.hpp"
#include "base/immovable.hpp"

namespace weft::fortran {

// When the call's operation ends. A copy cannot serve one whose end no request shows.
enum class CompletionKind { in_call, with_request, each_start, unseen };

class Sections : base::Immovable {
 public:
  struct Described {
    void* address;
    MPI_Count count;
    MPI_Datatype datatype;
  };

  Sections(const char* call, CompletionKind completion_kind);
  ~Sections();

  // For a buffer whose count and datatype cover all that the call uses of it.
  Described described(const Descriptor* buffer, MPI_Count count, int datatype, Access access);
  // For any other.
  void* staged(const Descriptor* buffer, Access access);
  // For memory that MPI is given to keep.
  void* contiguous(const Descriptor* buffer);

  // Whether one of those conversions failed. Then the call is not made, and raise() tells the
  // object's error handler and returns the code.
  bool refused() const { return refusal_ != MPI_SUCCESS; }
  int raise(MPI_Comm comm) const;
  int raise(MPI_Win win) const;
  int raise(MPI_File file) const;

  // After a call that makes a request, and has returned `code`.
  void leave_with(const int* request, int code);

 private:
  void refuse(int error_class, const std::string& cause);

  const char* call_;
  CompletionKind completion_kind_;
  int refusal_ = MPI_SUCCESS;
  std::vector<OwnedType> types_;
  std::vector<SectionCopy> copies_;
};

// Raises the error for a request whose copies cannot be released, and returns its code.
int raise_cannot_free();

}  // namespace weft::fortran
