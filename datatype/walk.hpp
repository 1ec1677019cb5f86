// Visits the memory behind a LayoutSlice, in packed order, as groups of equally spaced runs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "datatype/layout.hpp"
#include "datatype/portable.hpp"

namespace weft::datatype {

// `count` runs of `bytes` each, `stride` apart.
struct Runs {
  std::byte* address;
  std::size_t bytes;
  std::size_t count = 1;
  std::int64_t stride = 0;

  std::byte* at(std::size_t run) const {
    return displaced(address, static_cast<std::int64_t>(run) * stride);
  }
};

template <class Visitor>
class Walk {
 public:
  Walk(std::byte* packed, Visitor& visitor) : packed_{packed}, visitor_{visitor} {}

  void through(const LayoutSlice& slice) {
    if (slice.blocks.empty()) {
      visit(Runs{slice.origin, slice.bytes});
      return;
    }
    const std::size_t end = slice.offset + slice.bytes;
    for (const StridedBlock& block : slice.blocks) {
      if (block.start >= slice.offset && block.start + block.bytes() <= end) {
        whole_units(block, slice.origin, 0, block.count);
      } else {
        const std::size_t from = std::max(slice.offset, block.start) - block.start;
        part_of_block(block, slice.origin, from, std::min(end - block.start, block.bytes()));
      }
    }
  }

 private:
  void visit(const Runs& runs) {
    visitor_(runs, Runs{packed_, runs.bytes, runs.count, static_cast<std::int64_t>(runs.bytes)});
    packed_ += runs.bytes * runs.count;
  }

  void whole_units(const StridedBlock& block, std::byte* origin, std::size_t first,
                   std::size_t count) {
    const Runs units{displaced(origin, block.displacement_of(first)), block.unit_bytes, count,
                     block.stride};
    if (!block.inner) {
      visit(units);
      return;
    }
    for (std::size_t unit = 0; unit < count; ++unit) {
      for (const StridedBlock& inner : block.inner->blocks()) {
        whole_units(inner, units.at(unit), 0, inner.count);
      }
    }
  }

  void part_of_block(const StridedBlock& block, std::byte* origin, std::size_t from,
                     std::size_t end) {
    while (from < end) {
      const std::size_t unit = from / block.unit_bytes;
      const std::size_t within = from % block.unit_bytes;
      if (within == 0 && end - from >= block.unit_bytes) {
        const std::size_t count = (end - from) / block.unit_bytes;
        whole_units(block, origin, unit, count);
        from += count * block.unit_bytes;
      } else {
        const std::size_t bytes = std::min(block.unit_bytes - within, end - from);
        part_of_unit(block, displaced(origin, block.displacement_of(unit)), within, bytes);
        from += bytes;
      }
    }
  }

  void part_of_unit(const StridedBlock& block, std::byte* unit, std::size_t offset,
                    std::size_t bytes) {
    if (block.inner) {
      through({unit, blocks_within(block.inner->blocks(), offset, bytes), offset, bytes});
    } else {
      visit(Runs{unit + offset, bytes});
    }
  }

  std::byte* packed_;
  Visitor& visitor_;
};

// Calls `visit(runs, packed_runs)` for each group and its place in the packed bytes at `packed`.
template <class Visitor>
void for_each_runs(const LayoutSlice& slice, std::byte* packed, Visitor visit) {
  Walk<Visitor>{packed, visit}.through(slice);
}

}  // namespace weft::datatype
