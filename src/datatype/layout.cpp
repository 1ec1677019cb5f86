#include "datatype/layout.hpp"

#include <algorithm>
#include <utility>

#include "datatype/buffer.hpp"
#include "datatype/portable.hpp"

namespace weft::datatype {
namespace {

constexpr std::size_t largest_tree_size = std::size_t{1} << 40;

// One unit that is laid out as `pieces`.
Piece enclose(std::vector<Piece> pieces) {
  const std::int64_t origin = pieces.front().displacement;
  std::size_t bytes = 0;
  for (Piece& piece : pieces) {
    piece.displacement -= origin;
    bytes += piece.bytes();
  }
  return {.displacement = origin,
          .count = 1,
          .unit_bytes = bytes,
          .inner = std::make_shared<const Layout>(std::move(pieces))};
}

// Whether a unit at `distance` from the piece's first would follow its last at the same stride.
bool continues_stride(const Piece& piece, std::int64_t distance) {
  std::int64_t span = 0;
  return !__builtin_mul_overflow(piece.count, piece.stride, &span) && span == distance;
}

// Grows `last` to cover `next` too, if one piece can describe both.
bool absorb(Piece& last, const Piece& next) {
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

Layout::Layout(std::vector<Piece> pieces) : pieces_{std::move(pieces)} {
  pieces_.shrink_to_fit();
  std::size_t start = 0;
  for (Piece& piece : pieces_) {
    piece.start = start;
    start += piece.bytes();
    const std::size_t below = piece.inner ? piece.inner->tree_size() : 0;
    tree_size_ = std::min(tree_size_ + 1 + below, largest_tree_size);
  }
}

Piece repeat(Piece piece, std::size_t count, std::int64_t stride) {
  if (count == 0 || piece.count == 0) {
    return {};
  }
  if (count == 1) {
    return piece;
  }
  if (piece.is_run() && std::cmp_equal(stride, piece.unit_bytes)) {
    piece.unit_bytes *= count;
    return piece;
  }
  if (piece.count > 1) {
    if (continues_stride(piece, stride)) {
      piece.count *= count;
      return piece;
    }
    piece = enclose({std::move(piece)});
  }
  piece.count = count;
  piece.stride = stride;
  return piece;
}

void Concatenation::append(Piece piece) {
  if (piece.count == 0) {
    return;
  }
  if (pieces_.empty() || !absorb(pieces_.back(), piece)) {
    pieces_.push_back(std::move(piece));
  }
}

Piece Concatenation::finish() && {
  if (pieces_.empty()) {
    return {};
  }
  return pieces_.size() == 1 ? std::move(pieces_.front()) : enclose(std::move(pieces_));
}

std::span<const Piece> pieces_within(std::span<const Piece> pieces, std::size_t offset,
                                     std::size_t bytes) {
  const auto starts_after = [](std::size_t position, const Piece& piece) {
    return position < piece.start;
  };
  const auto first = std::upper_bound(pieces.begin(), pieces.end(), offset, starts_after) - 1;
  const auto end = std::upper_bound(first, pieces.end(), offset + bytes - 1, starts_after);
  return {first, end};
}

Window window_of(const Buffer& buffer) {
  Window window{buffer.address, buffer.layout->pieces(), buffer.offset, buffer.bytes};
  while (true) {
    window.pieces = pieces_within(window.pieces, window.offset, window.bytes);
    const Piece& piece = window.pieces.front();
    const std::size_t unit = (window.offset - piece.start) / piece.unit_bytes;
    const std::size_t within = (window.offset - piece.start) % piece.unit_bytes;
    if (window.bytes > piece.unit_bytes - within) {
      return window;
    }
    window.origin = displaced(window.origin, piece.displacement_of(unit));
    if (!piece.inner) {
      return {window.origin + within, {}, 0, window.bytes};
    }
    window.pieces = piece.inner->pieces();
    window.offset = within;
  }
}

Buffer simplified(Buffer buffer) {
  if (buffer.contiguous() || buffer.bytes == 0) {
    return buffer;
  }
  const Window window = window_of(buffer);
  if (window.pieces.empty()) {
    buffer.address = window.origin;
    buffer.layout = nullptr;
    buffer.offset = 0;
  }
  return buffer;
}

}  // namespace weft::datatype
