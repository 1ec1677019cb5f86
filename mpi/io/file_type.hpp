// A datatype as it lies in a file whose basic types have other sizes than in memory.
#pragma once

#include <cstddef>
#include <functional>

#include "datatype/type.hpp"

namespace weft::io {

using SizeOfBasicType = std::function<std::size_t(const datatype::Type&)>;

// Repeats the calls that made `type`, on runs of bytes in place of its basic types. So, as the
// standard asks, displacements in elements are scaled, those in bytes are not, and nothing is
// padded. The result is committed.
datatype::SharedType with_sizes(const datatype::Type& type, const SizeOfBasicType& size_of);

}  // namespace weft::io
