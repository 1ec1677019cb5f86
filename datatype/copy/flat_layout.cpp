#include "datatype/copy/flat_layout.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/error.hpp"

namespace weft::datatype {
namespace {

// Their table would take 6 GiB.
constexpr std::size_t most_flat_blocks = std::size_t{1} << 27U;

// A type repeats its element without limit, but a word of a step has only 61 bits.
constexpr std::size_t most_units = std::size_t{1} << 56U;

class Flattener {
 public:
  // Returns the position of the first block.
  std::uint32_t add(std::span<const StridedBlock> blocks) {
    const std::size_t first = flat_.size();
    if (first + blocks.size() > most_flat_blocks) {
      base::fail(MPI_ERR_TYPE, "a datatype of over 2^27 irregular blocks cannot be used on a GPU");
    }
    flat_.resize(first + blocks.size());
    for (std::size_t index = 0; index < blocks.size(); ++index) {
      const StridedBlock& block = blocks[index];
      FlatBlock flat{block.start, block.displacement, block.stride,
                     std::min(block.count, most_units), block.unit_bytes};
      if (block.inner) {
        flat.first_inner = position_of(*block.inner);
        flat.inner_blocks = static_cast<std::uint32_t>(block.inner->blocks().size());
      }
      flat_[first + index] = flat;
    }
    return static_cast<std::uint32_t>(first);
  }

  std::vector<FlatBlock> finish() && { return std::move(flat_); }

 private:
  std::uint32_t position_of(const Layout& layout) {
    if (const auto known = positions_.find(&layout); known != positions_.end()) {
      return known->second;
    }
    const std::uint32_t position = add(layout.blocks());
    positions_.emplace(&layout, position);
    return position;
  }

  std::vector<FlatBlock> flat_;
  std::unordered_map<const Layout*, std::uint32_t> positions_;
};

}  // namespace

std::vector<FlatBlock> flatten(std::span<const StridedBlock> blocks) {
  Flattener flattener;
  flattener.add(blocks);
  return std::move(flattener).finish();
}

PackArgs pack_args(const LayoutSlice& slice, std::uint64_t alignment_bits, std::byte* packed,
                   bool packing) {
  const std::uint64_t bits = alignment_bits | address_bits(slice.origin) | address_bits(packed) |
                             slice.offset | slice.bytes | sizeof(Vector);
  return {.origin = slice.origin,
          .packed = packed,
          .offset = slice.offset,
          .bytes = slice.bytes,
          .root_blocks = static_cast<std::uint32_t>(slice.blocks.size()),
          .word_bytes = static_cast<std::uint32_t>(bits & (0 - bits)),
          .packing = packing};
}

}  // namespace weft::datatype
