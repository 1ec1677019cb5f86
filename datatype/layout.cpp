#include "datatype/layout.hpp"

#include <algorithm>
#include <utility>

#include "datatype/buffer.hpp"
#include "datatype/portable.hpp"

namespace weft::datatype {
namespace {

constexpr std::size_t largest_tree_size = std::size_t{1} << 40;

// One unit that is laid out as `blocks`.
StridedBlock enclose(std::vector<StridedBlock> blocks) {
  const std::int64_t origin = blocks.front().displacement;
  std::size_t bytes = 0;
  for (StridedBlock& block : blocks) {
    block.displacement -= origin;
    bytes += block.bytes();
  }
  return {.displacement = origin,
          .count = 1,
          .unit_bytes = bytes,
          .inner = std::make_shared<const Layout>(std::move(blocks))};
}

// Whether a unit at `distance` from the block's first would follow its last at the same stride.
bool continues_stride(const StridedBlock& block, std::int64_t distance) {
  std::int64_t span = 0;
  return !__builtin_mul_overflow(block.count, block.stride, &span) && span == distance;
}

// Grows `last` to cover `next` too, if one block can describe both.
bool absorb(StridedBlock& last, const StridedBlock& next) {
  const std::int64_t distance = next.displacement - last.displacement;
  if (last.is_run() && next.is_run() && std::cmp_equal(distance, last.unit_bytes)) {
    last.unit_bytes += next.unit_bytes;
    return true;
  }
  if (last.unit_bytes != next.unit_bytes || last.inner != next.inner) {
    return false;
  }
  const std::int64_t stride = last.count == 1 ? distance : last.stride;
  if ((last.count > 1 && !continues_stride(last, distance)) ||
      (next.count > 1 && next.stride != stride)) {
    return false;
  }
  last.stride = stride;
  last.count += next.count;
  return true;
}

}  // namespace

Layout::Layout(std::vector<StridedBlock> blocks) : blocks_{std::move(blocks)} {
  blocks_.shrink_to_fit();
  std::size_t start = 0;
  for (StridedBlock& block : blocks_) {
    block.start = start;
    start += block.bytes();
    const std::size_t below = block.inner ? block.inner->tree_size() : 0;
    tree_size_ = std::min(tree_size_ + 1 + below, largest_tree_size);
  }
  alignment_bits_ = alignment_bits_of(blocks_);
}

std::uint64_t alignment_bits_of(std::span<const StridedBlock> blocks) {
  std::uint64_t bits = 0;
  for (const StridedBlock& block : blocks) {
    bits |= block.start | block.unit_bytes |
            static_cast<std::uint64_t>(block.displacement | block.stride) |
            (block.inner ? block.inner->alignment_bits() : 0);
  }
  return bits;
}

StridedBlock repeat(StridedBlock block, std::size_t count, std::int64_t stride) {
  if (count == 0 || block.count == 0) {
    return {};
  }
  if (count == 1) {
    return block;
  }
  if (block.is_run() && std::cmp_equal(stride, block.unit_bytes)) {
    block.unit_bytes *= count;
    return block;
  }
  if (block.count > 1) {
    if (continues_stride(block, stride)) {
      block.count *= count;
      return block;
    }
    block = enclose({std::move(block)});
  }
  block.count = count;
  block.stride = stride;
  return block;
}

void Concatenation::append(StridedBlock block) {
  if (block.count == 0) {
    return;
  }
  if (blocks_.empty() || !absorb(blocks_.back(), block)) {
    blocks_.push_back(std::move(block));
  }
}

StridedBlock Concatenation::finish() && {
  if (blocks_.empty()) {
    return {};
  }
  return blocks_.size() == 1 ? std::move(blocks_.front()) : enclose(std::move(blocks_));
}

std::span<const StridedBlock> blocks_within(std::span<const StridedBlock> blocks,
                                            std::size_t offset, std::size_t bytes) {
  const auto starts_after = [](std::size_t position, const StridedBlock& block) {
    return position < block.start;
  };
  const auto first = std::upper_bound(blocks.begin(), blocks.end(), offset, starts_after) - 1;
  const auto end = std::upper_bound(first, blocks.end(), offset + bytes - 1, starts_after);
  return {first, end};
}

LayoutSlice layout_slice_of(const Buffer& buffer) {
  LayoutSlice slice{buffer.address, buffer.layout->blocks(), buffer.offset, buffer.bytes};
  while (true) {
    slice.blocks = blocks_within(slice.blocks, slice.offset, slice.bytes);
    const StridedBlock& block = slice.blocks.front();
    const std::size_t unit = (slice.offset - block.start) / block.unit_bytes;
    const std::size_t within = (slice.offset - block.start) % block.unit_bytes;
    if (slice.bytes > block.unit_bytes - within) {
      return slice;
    }
    slice.origin = displaced(slice.origin, block.displacement_of(unit));
    if (!block.inner) {
      return {slice.origin + within, {}, 0, slice.bytes};
    }
    slice.blocks = block.inner->blocks();
    slice.offset = within;
  }
}

Buffer simplified(Buffer buffer) {
  if (buffer.contiguous() || buffer.bytes == 0) {
    return buffer;
  }
  const LayoutSlice slice = layout_slice_of(buffer);
  if (slice.blocks.empty()) {
    buffer.address = slice.origin;
    buffer.layout = nullptr;
    buffer.offset = 0;
  }
  return buffer;
}

}  // namespace weft::datatype
