// Where packed bytes lie in memory: a tree of strided blocks, entered at any offset by bisection.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace weft::datatype {

class Layout;
struct Buffer;

// `count` units, `stride` apart. A unit is laid out as `inner`, or else is one run of bytes.
struct StridedBlock {
  std::int64_t displacement = 0;
  std::int64_t stride = 0;
  std::size_t count = 0;
  std::size_t unit_bytes = 0;
  std::shared_ptr<const Layout> inner;
  std::size_t start = 0;  // The packed bytes before it in its layout.

  static StridedBlock run(std::size_t bytes) { return {.count = 1, .unit_bytes = bytes}; }

  std::size_t bytes() const { return count * unit_bytes; }
  bool is_run() const { return count == 1 && inner == nullptr; }

  std::int64_t displacement_of(std::size_t unit) const {
    return displacement + static_cast<std::int64_t>(unit) * stride;
  }
};

// Blocks in packed order, none of them empty. The first byte of an inner layout is at its origin,
// so a block's displacement is that of its own first byte.
class Layout {
 public:
  explicit Layout(std::vector<StridedBlock> blocks);

  std::span<const StridedBlock> blocks() const { return blocks_; }

  // How many blocks its tree has. The count stops at a large number instead of overflowing.
  std::size_t tree_size() const { return tree_size_; }

  std::uint64_t alignment_bits() const { return alignment_bits_; }

 private:
  std::vector<StridedBlock> blocks_;
  std::size_t tree_size_ = 0;
  std::uint64_t alignment_bits_ = 0;
};

// The bits that are set in any position, size or distance in these blocks' trees.
std::uint64_t alignment_bits_of(std::span<const StridedBlock> blocks);

// These two build the most compact form that they can see. Their callers have checked that the
// result's size, and the distance between any two of its bytes, fit 63 bits.
StridedBlock repeat(StridedBlock block, std::size_t count, std::int64_t stride);

class Concatenation {
 public:
  void append(StridedBlock block);
  StridedBlock finish() &&;

 private:
  std::vector<StridedBlock> blocks_;
};

// The blocks that hold any of `bytes` packed bytes from `offset` on.
std::span<const StridedBlock> blocks_within(std::span<const StridedBlock> blocks,
                                            std::size_t offset, std::size_t bytes);

// The deepest part of a layout that holds all of a buffer.
struct LayoutSlice {
  std::byte* origin;
  std::span<const StridedBlock>
      blocks;          // Empty if the bytes are one run, which starts at the origin.
  std::size_t offset;  // Counted like the blocks' starts.
  std::size_t bytes;
};

// For a buffer that has a layout and is not empty.
LayoutSlice layout_slice_of(const Buffer& buffer);

// The same bytes, without the layout if they happen to be one run.
Buffer simplified(Buffer buffer);

}  // namespace weft::datatype
