// What the device engine's kernel does with a part of a step: it copies, packs or reduces.
#pragma once

#include <cstddef>
#include <cstdint>

#include "datatype/copy/copy_kernel.hpp"
#include "datatype/copy/pack_kernel.hpp"
#include "datatype/op/reduce_kernel.hpp"
#include "datatype/portable.hpp"
#include "datatype/scalar.hpp"
#include "gpu/engine/step.hpp"

namespace weft::datatype {

// The parameters of a step that packs or unpacks. If `table` is null, the blocks follow.
struct StepLayout {
  std::uint64_t offset;
  const FlatBlock* table;
  std::uint32_t root_blocks;
  std::uint32_t word_bytes;
};

// These two are out of line, so that a plain copy fetches little code.
WEFT_OUT_OF_LINE void pack_tiles(const gpu::Step& step, std::size_t offset, unsigned bytes,
                                 GridThread thread) {
  const auto* layout = reinterpret_cast<const StepLayout*>(step.operands + 2);
  const bool packing = step.header.kind == gpu::StepKind::pack;
  const TablePack pack{.args = {.origin = step.operands[packing ? 0 : 1],
                                .packed = step.operands[packing ? 1 : 0] + offset,
                                .offset = layout->offset + offset,
                                .bytes = bytes,
                                .root_blocks = layout->root_blocks,
                                .word_bytes = layout->word_bytes,
                                .packing = packing},
                       .blocks = layout->table != nullptr
                                     ? layout->table
                                     : reinterpret_cast<const FlatBlock*>(layout + 1)};
  pack_body(pack, thread);
}

template <class Element>
WEFT_OUT_OF_LINE void reduce_tiles(const gpu::Step& step, std::size_t offset, unsigned bytes,
                                   GridThread thread) {
  ReduceOperands<Addresses> args{.inputs = {step.operands, offset},
                                 .results = {step.outputs(), offset},
                                 .input_count = static_cast<std::uint32_t>(step.header.inputs),
                                 .result_count = static_cast<std::uint32_t>(step.header.outputs),
                                 .op_kind = static_cast<OpKind>(step.header.op_kind)};
  args.elements_aligned = step.header.alignment != gpu::Alignment::byte;
  args.vectors.size = bytes;
  const bool has_vectors =
      sizeof(Vector) % packed_size<Element> == 0 && step.header.alignment == gpu::Alignment::vector;
  args.vectors.end = has_vectors ? bytes - bytes % sizeof(Vector) : 0;
  reduce_body<Element>(args, thread);
}

// The elements are in the order of Scalar.
template <class... Elements>
WEFT_IN_KERNEL void reduce_one_of(const gpu::Step& step, std::size_t offset, unsigned bytes,
                                  GridThread thread) {
  static_assert(sizeof...(Elements) == static_cast<std::size_t>(first_host_only_scalar));
  static_assert(((gpu::tile_bytes % packed_size<Elements> == 0) && ...));
  unsigned scalar = 0;
  (void)((scalar++ == step.header.scalar &&
          (reduce_tiles<Elements>(step, offset, bytes, thread), true)) ||
         ...);
}

WEFT_IN_KERNEL void run_tiles(const gpu::Step& step, std::size_t offset, unsigned bytes,
                              GridThread thread) {
  if (step.header.kind == gpu::StepKind::copy) {
    if (step.header.alignment == gpu::Alignment::vector) {
      copy_words<Vector>(step, offset, bytes, thread);
    } else if (step.header.alignment == gpu::Alignment::word) {
      copy_words<std::uint32_t>(step, offset, bytes, thread);
    } else {
      copy_words<std::uint8_t>(step, offset, bytes, thread);
    }
  } else if (step.header.kind == gpu::StepKind::reduce) {
    reduce_one_of<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, Float16, Bfloat16,
                  float, double, Complex<Float16>, Complex<float>, Complex<double>, ShortInt,
                  IntInt, LongInt, FloatInt, DoubleInt, FloatFloat, DoubleDouble>(step, offset,
                                                                                  bytes, thread);
  } else {
    pack_tiles(step, offset, bytes, thread);
  }
}

}  // namespace weft::datatype
