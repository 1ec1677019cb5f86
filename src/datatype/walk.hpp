// Visits the memory behind a window, in packed order, as groups of equally spaced runs.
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

  void through(const Window& window) {
    if (window.pieces.empty()) {
      visit(Runs{window.origin, window.bytes});
      return;
    }
    const std::size_t end = window.offset + window.bytes;
    for (const Piece& piece : window.pieces) {
      if (piece.start >= window.offset && piece.start + piece.bytes() <= end) {
        whole_units(piece, window.origin, 0, piece.count);
      } else {
        const std::size_t from = std::max(window.offset, piece.start) - piece.start;
        part_of_piece(piece, window.origin, from, std::min(end - piece.start, piece.bytes()));
      }
    }
  }

 private:
  void visit(const Runs& runs) {
    visitor_(runs, Runs{packed_, runs.bytes, runs.count, static_cast<std::int64_t>(runs.bytes)});
    packed_ += runs.bytes * runs.count;
  }

  void whole_units(const Piece& piece, std::byte* origin, std::size_t first, std::size_t count) {
    const Runs units{displaced(origin, piece.displacement_of(first)), piece.unit_bytes, count,
                     piece.stride};
    if (!piece.inner) {
      visit(units);
      return;
    }
    for (std::size_t unit = 0; unit < count; ++unit) {
      for (const Piece& inner : piece.inner->pieces()) {
        whole_units(inner, units.at(unit), 0, inner.count);
      }
    }
  }

  void part_of_piece(const Piece& piece, std::byte* origin, std::size_t from, std::size_t end) {
    while (from < end) {
      const std::size_t unit = from / piece.unit_bytes;
      const std::size_t within = from % piece.unit_bytes;
      if (within == 0 && end - from >= piece.unit_bytes) {
        const std::size_t count = (end - from) / piece.unit_bytes;
        whole_units(piece, origin, unit, count);
        from += count * piece.unit_bytes;
      } else {
        const std::size_t bytes = std::min(piece.unit_bytes - within, end - from);
        part_of_unit(piece, displaced(origin, piece.displacement_of(unit)), within, bytes);
        from += bytes;
      }
    }
  }

  void part_of_unit(const Piece& piece, std::byte* unit, std::size_t offset, std::size_t bytes) {
    if (piece.inner) {
      through({unit, pieces_within(piece.inner->pieces(), offset, bytes), offset, bytes});
    } else {
      visit(Runs{unit + offset, bytes});
    }
  }

  std::byte* packed_;
  Visitor& visitor_;
};

// Calls `visit(runs, packed_runs)` for each group and its place in the packed bytes at `packed`.
template <class Visitor>
void for_each_runs(const Window& window, std::byte* packed, Visitor visit) {
  Walk<Visitor>{packed, visit}.through(window);
}

}  // namespace weft::datatype
