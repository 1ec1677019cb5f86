// A random datatype for so many elements, and the bytes that it covers.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <vector>

#include "base/bytes.hpp"
#include "base/immovable.hpp"
#include "mpi/device/mix/random.hpp"

namespace weft::test::mix {

// Elements of 1, 4 or 8 bytes.
struct Payload {
  std::size_t element_bytes = 1;
  std::size_t elements = 0;

  std::size_t bytes() const { return elements * element_bytes; }
  MPI_Datatype element_type() const;
};

// At least one element, and otherwise at most `bytes`.
Payload random_payload(Random& random, std::size_t bytes);

// Contiguous, or a vector, subarray or indexed type.
class Layout : base::Immovable {
 public:
  Layout(Random& random, const Payload& payload);
  ~Layout();

  MPI_Datatype type() const { return type_; }
  int count() const { return count_; }

  // From the buffer's address to the end of the last element.
  std::size_t span_bytes() const;

  // Does what receiving `packed` does to a buffer.
  void unpack(base::Bytes packed, base::MutableBytes buffer) const;

 private:
  // In elements.
  struct Run {
    std::size_t start;
    std::size_t length;
  };

  void make_vector(Random& random, std::size_t block);
  void make_subarray(Random& random, std::size_t columns);
  void make_indexed(Random& random);

  Payload payload_;
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
  int count_ = 1;
  std::vector<Run> runs_;
  std::size_t end_ = 0;
};

}  // namespace weft::test::mix
