// The standard's datatype constructors. Each checks its arguments and returns the new type's map.
#pragma once

#include <cstdint>
#include <span>

#include "datatype/type.hpp"

namespace weft::datatype {

TypeMap contiguous(std::int64_t count, const Type& old);
TypeMap vector(std::int64_t count, std::int64_t length, std::int64_t stride, const Type& old);
TypeMap hvector(std::int64_t count, std::int64_t length, std::int64_t stride, const Type& old);
TypeMap resized(const Type& old, std::int64_t lower_bound, std::int64_t extent);
TypeMap duplicate(const Type& old);

// `length` elements of a type, side by side.
struct Block {
  std::int64_t length;
  std::int64_t displacement;
};

struct Member {
  Block block;
  const Type* type;
};

// Only the first counts displacements in elements.
TypeMap indexed(std::span<const Block> blocks, const Type& old);
TypeMap hindexed(std::span<const Block> blocks, const Type& old);
TypeMap structure(std::span<const Member> members);

struct SubarrayDimension {
  std::int64_t size;
  std::int64_t subsize;
  std::int64_t start;
};

struct DarrayDimension {
  std::int64_t size;
  int distribution;
  int block_size;  // Or MPI_DISTRIBUTE_DFLT_DARG.
  int processes;
};

TypeMap subarray(std::span<const SubarrayDimension> dimensions, int order, const Type& old);
TypeMap darray(int size, int rank, std::span<const DarrayDimension> dimensions, int order,
               const Type& old);

}  // namespace weft::datatype
