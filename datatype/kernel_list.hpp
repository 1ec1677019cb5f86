// The one list of kernels, from which come their entry points, their names and their numbers.
#pragma once

#include <cstddef>

#include "datatype/scalar.hpp"
#include "gpu/kernels.hpp"

// Calls KERNEL(name, argument type, body) for each. The reductions are in the order of Scalar.
#define WEFT_FOR_EACH_KERNEL(KERNEL)                                        \
  KERNEL(reduce_integer8, ReduceArgs, reduce_body<std::uint8_t>)            \
  KERNEL(reduce_integer16, ReduceArgs, reduce_body<std::uint16_t>)          \
  KERNEL(reduce_integer32, ReduceArgs, reduce_body<std::uint32_t>)          \
  KERNEL(reduce_integer64, ReduceArgs, reduce_body<std::uint64_t>)          \
  KERNEL(reduce_float16, ReduceArgs, reduce_body<Float16>)                  \
  KERNEL(reduce_bfloat16, ReduceArgs, reduce_body<Bfloat16>)                \
  KERNEL(reduce_float32, ReduceArgs, reduce_body<float>)                    \
  KERNEL(reduce_float64, ReduceArgs, reduce_body<double>)                   \
  KERNEL(reduce_complex_float16, ReduceArgs, reduce_body<Complex<Float16>>) \
  KERNEL(reduce_complex_float32, ReduceArgs, reduce_body<Complex<float>>)   \
  KERNEL(reduce_complex_float64, ReduceArgs, reduce_body<Complex<double>>)  \
  KERNEL(reduce_short_int, ReduceArgs, reduce_body<ShortInt>)               \
  KERNEL(reduce_int_int, ReduceArgs, reduce_body<IntInt>)                   \
  KERNEL(reduce_long_int, ReduceArgs, reduce_body<LongInt>)                 \
  KERNEL(reduce_float_int, ReduceArgs, reduce_body<FloatInt>)               \
  KERNEL(reduce_double_int, ReduceArgs, reduce_body<DoubleInt>)             \
  KERNEL(reduce_float_float, ReduceArgs, reduce_body<FloatFloat>)           \
  KERNEL(reduce_double_double, ReduceArgs, reduce_body<DoubleDouble>)       \
  KERNEL(copy_batch, CopyBatch, copy_body)                                  \
  KERNEL(copy_words, WordCopy, copy_words_body<std::uint32_t>)              \
  KERNEL(copy_vectors, WordCopy, copy_words_body<Vector>)                   \
  KERNEL(pack_inline, InlinePack, pack_body)                                \
  KERNEL(pack_with_table, TablePack, pack_body)

namespace weft::datatype {

#define WEFT_ENUMERATOR(name, Arguments, body) name,
enum class Kernel : std::size_t { WEFT_FOR_EACH_KERNEL(WEFT_ENUMERATOR) };
#undef WEFT_ENUMERATOR

constexpr gpu::KernelId id_of(Kernel kernel) {
  return static_cast<gpu::KernelId>(kernel);
}

constexpr gpu::KernelId id_of_reduction(Scalar scalar) {
  return static_cast<gpu::KernelId>(scalar);
}

static_assert(id_of_reduction(first_host_only_scalar) == id_of(Kernel::copy_batch));

}  // namespace weft::datatype
