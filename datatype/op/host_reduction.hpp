// The predefined operators as loops for the CPU, in the widest vectors that it has.
#pragma once

#include <cstddef>

#include "datatype/scalar.hpp"

namespace weft::datatype {

// result = left op right, on packed elements at any alignment. The result may be either input.
// The thread's floating-point mode has no effect on it.
using HostReduction = void (*)(std::byte* result, const std::byte* left, const std::byte* right,
                               std::size_t bytes);

enum class InstructionSet { portable, avx2, avx512 };

InstructionSet widest_instruction_set();

HostReduction host_reduction(Scalar scalar, OpKind op_kind, InstructionSet instructions);

}  // namespace weft::datatype
