// A layout's tree as the array that a kernel reads. A layout that recurs is stored once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "datatype/copy/pack_kernel.hpp"
#include "datatype/layout.hpp"

namespace weft::datatype {

// The given blocks come first.
std::vector<FlatBlock> flatten(std::span<const StridedBlock> blocks);

// For a slice that is not one run, and its place in contiguous memory.
PackArgs pack_args(const LayoutSlice& slice, std::uint64_t alignment_bits, std::byte* packed,
                   bool packing);

}  // namespace weft::datatype
