// The standard's portable representation: big-endian, with a fixed size for each basic type.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/async/task.hpp"
#include "datatype/buffer.hpp"
#include "datatype/type.hpp"

namespace weft::datatype {

std::size_t external_bytes(std::int64_t count, const Type& type);

// `data` holds whole elements of `type`, and `external` is of the matching size. Either may be
// device memory. Packing throws MPI_ERR_CONVERSION for a value that its external size cannot hold.
base::Task<> pack_external(Buffer external, Buffer data, const Type& type);
base::Task<> unpack_external(Buffer data, Buffer external, const Type& type);

}  // namespace weft::datatype
