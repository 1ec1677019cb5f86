// Reduces several inputs and stores the outcome to several results, on a GPU. The code is compiled
// for each element type; the operator is a branch that all threads take alike.
#pragma once

#include <cstddef>
#include <cstdint>

#include "datatype/op/arithmetic.hpp"
#include "datatype/portable.hpp"

// The arrays here are C's, since device code cannot call std::array's members.
namespace weft::datatype {

inline constexpr std::size_t most_reduce_operands = 16;

// With more, a thread runs out of registers (nvcc -Xptxas -v).
inline constexpr unsigned reduce_loads_in_flight = 3;

template <class List>
struct ReduceOperands {
  List inputs;
  List results;
  std::uint32_t input_count;
  std::uint32_t result_count;
  AlignedMiddle vectors;  // Empty if the operands' alignments disagree.
  bool elements_aligned;
  OpKind op_kind;
};

using ReduceArgs = ReduceOperands<std::byte* [most_reduce_operands]>;

template <class Element>
struct ByVectors {
  using Value = Vector;

  WEFT_ANYWHERE static Vector load(const std::byte* from) { return load_aligned<Vector>(from); }
  WEFT_ANYWHERE static void store(std::byte* to, const Vector& value) { store_aligned(to, value); }

  template <OpKind op_kind>
  WEFT_ANYWHERE static Vector apply(const Vector& left, const Vector& right) {
    constexpr unsigned lane_count = sizeof(Vector) / sizeof(Element);
    struct Lanes {
      Element at[lane_count];
    };
    auto lanes = same_bits<Lanes>(left);
    const auto others = same_bits<Lanes>(right);
    WEFT_UNROLLED
    for (unsigned lane = 0; lane < lane_count; ++lane) {
      lanes.at[lane] = combine<op_kind>(lanes.at[lane], others.at[lane]);
    }
    return same_bits<Vector>(lanes);
  }
};

// The alignment is a parameter of the type, or the compiler would merge both ways into the slower.
template <class Element, bool aligned>
struct ByElements {
  using Value = Element;

  WEFT_ANYWHERE static Element load(const std::byte* from) {
    return aligned ? load_aligned<Element>(from) : load_packed<Element>(from);
  }

  WEFT_ANYWHERE static void store(std::byte* to, const Element& value) {
    if constexpr (aligned) {
      store_aligned(to, value);
    } else {
      store_packed(to, value);
    }
  }

  template <OpKind op_kind>
  WEFT_ANYWHERE static Element apply(const Element& left, const Element& right) {
    return combine<op_kind>(left, right);
  }
};

// Reads every input at `position` before it writes there, so results may alias inputs.
template <class Element, class Access, class Args>
WEFT_ANYWHERE void reduce_at(const Args& args, std::size_t position) {
  using Value = typename Access::Value;
  Value total = Access::load(args.inputs[0] + position);
  WEFT_ROLLED
  for (unsigned first = 1; first < args.input_count; first += reduce_loads_in_flight) {
    const unsigned left = args.input_count - first;
    const unsigned count = left < reduce_loads_in_flight ? left : reduce_loads_in_flight;
    Value queue[reduce_loads_in_flight]{};
    WEFT_UNROLLED
    for (unsigned slot = 0; slot < reduce_loads_in_flight; ++slot) {
      if (slot < count) {
        queue[slot] = Access::load(args.inputs[first + slot] + position);
      }
    }
    // Shifting the queue keeps it in registers without a copy of every operator for each slot.
    WEFT_ROLLED
    for (unsigned taken = 0; taken < count; ++taken) {
      total = with_op_kind<Element>(args.op_kind, [&](auto chosen) {
        return Access::template apply<decltype(chosen)::value>(total, queue[0]);
      });
      WEFT_UNROLLED
      for (unsigned slot = 1; slot < reduce_loads_in_flight; ++slot) {
        queue[slot - 1] = queue[slot];
      }
    }
  }
  WEFT_ROLLED
  for (unsigned result = 0; result < args.result_count; ++result) {
    Access::store(args.results[result] + position, total);
  }
}

template <class Element, class Args>
WEFT_ANYWHERE void reduce_vectors(const Args& args, GridThread thread) {
  WEFT_ROLLED
  for (std::size_t position = args.vectors.begin + thread.index * sizeof(Vector);
       position < args.vectors.end; position += thread.count * sizeof(Vector)) {
    reduce_at<Element, ByVectors<Element>>(args, position);
  }
}

template <class Element, bool aligned, class Args>
WEFT_ANYWHERE void reduce_other_elements(const Args& args, GridThread thread) {
  WEFT_ROLLED
  for (std::size_t index = thread.index * packed_size<Element>;
       index < args.vectors.bytes_outside(); index += thread.count * packed_size<Element>) {
    reduce_at<Element, ByElements<Element, aligned>>(args, args.vectors.position_outside(index));
  }
}

template <class Element, class Args>
WEFT_ANYWHERE void reduce_body(const Args& args, GridThread thread) {
  if constexpr (sizeof(Vector) % packed_size<Element> == 0) {
    if (args.elements_aligned) {
      reduce_vectors<Element>(args, thread);
      reduce_other_elements<Element, true>(args, thread);
      return;
    }
  }
  reduce_other_elements<Element, false>(args, thread);
}

}  // namespace weft::datatype
