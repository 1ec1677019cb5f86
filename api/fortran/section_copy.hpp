// Contiguous copies of array sections, for the calls in which no datatype can describe the section.
// The copies of a nonblocking call stay here until an entry point sees its request complete.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <memory>
#include <vector>

#include "api/fortran/shape.hpp"
#include "base/immovable.hpp"

namespace weft::fortran {

// What a call does to a buffer.
enum class Access { read, write };

// The library moves the bytes, since the section may be in device memory.
class SectionCopy {
 public:
  SectionCopy(const Descriptor& section, Access access, bool outlasts_call);

  // Null if memory is short.
  void* address() const { return memory_.get(); }

  // An output is filled too, because the call may write only a part of it.
  void fill() const;
  void write_back() const;

 private:
  void pack() const;
  void unpack() const;
  std::byte* snapshot() const { return memory_.get() + bytes_; }

  void* section_;
  Access access_;
  bool has_snapshot_;  // Of the section when it was copied. It follows the copy in memory.
  MPI_Count bytes_;
  OwnedType type_;
  std::unique_ptr<std::byte[]> memory_;
};

// A persistent request has yet to start.
void keep_copies(int request, std::vector<SectionCopy> copies, bool started);

// Before MPI_Start.
void refill_copies(const int* requests, int count);

// Before MPI_Request_free. It fails if the operation still uses the copies, since nothing would
// report its end.
bool release_copies(int request);

// Spans a call that may complete requests, and then writes back the copies of those that have.
class Completions : base::Immovable {
 public:
  Completions(const int* requests, int count);
  ~Completions();

 private:
  struct Watched {
    const int* variable;
    int request;
  };

  std::vector<Watched> watched_;
};

}  // namespace weft::fortran
