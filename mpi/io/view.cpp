#include "mpi/io/view.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "datatype/layout.hpp"

namespace weft::io {
namespace {

constexpr Offset largest_offset = std::numeric_limits<Offset>::max();

// Finds a tile's access pattern in time that grows with its description, and not with its counts.
class PatternAnalyzer {
 public:
  struct Summary {
    bool ascending = true;
    std::size_t runs = 0;
    Offset reach = 0;  // From the first byte to the end of the last.
  };

  Summary of(const datatype::StridedBlock& block) {
    const Summary unit =
        block.inner ? of(*block.inner) : Summary{true, 1, static_cast<Offset>(block.unit_bytes)};
    return {.ascending = unit.ascending && (block.count == 1 || block.stride >= unit.reach),
            .runs = block.count * unit.runs,
            .reach = static_cast<Offset>(block.count - 1) * block.stride + unit.reach};
  }

 private:
  Summary of(const datatype::Layout& layout) {
    if (const auto known = known_.find(&layout); known != known_.end()) {
      return known->second;
    }
    Summary whole;
    for (const datatype::StridedBlock& block : layout.blocks()) {
      const Summary part = of(block);
      whole.ascending = whole.ascending && part.ascending && block.displacement >= whole.reach;
      whole.runs += part.runs;
      whole.reach = block.displacement + part.reach;
    }
    return known_[&layout] = whole;
  }

  std::unordered_map<const datatype::Layout*, Summary> known_;
};

void check_types(const datatype::Type& etype, const datatype::Type& filetype) {
  if (!etype.committed() || !filetype.committed()) {
    base::fail(MPI_ERR_TYPE, "the {} is not committed; call MPI_Type_commit first",
               etype.committed() ? "filetype" : "etype");
  }
  if (etype.size() == 0) {
    base::fail(MPI_ERR_TYPE, "the etype has no data");
  }
  if (filetype.size() % etype.size() != 0) {
    base::fail(MPI_ERR_TYPE, "the filetype's {} bytes are not a whole number of {}-byte etypes",
               filetype.size(), etype.size());
  }
}

}  // namespace

View::View(Offset displacement, datatype::Type& etype, datatype::Type& filetype,
           const Datarep& datarep)
    : displacement_{displacement},
      etype_{etype.shared_from_this()},
      filetype_{filetype.shared_from_this()},
      datarep_{datarep},
      etype_bytes_{datarep.size_in_file(etype)},
      tile_{datarep.type_in_file(filetype)} {
  if (displacement < 0) {
    base::fail(MPI_ERR_ARG, "the displacement is {}, and must not be negative", displacement);
  }
  check_types(etype, filetype);
  if (empty()) {
    return;
  }
  if (tile_->map().true_bounds.lower < 0 || tile_->extent() < 0) {
    base::fail(MPI_ERR_TYPE, "the filetype has a negative {}",
               tile_->extent() < 0 ? "extent" : "displacement");
  }
  const PatternAnalyzer::Summary summary = PatternAnalyzer{}.of(tile_->map().data);
  pattern_ = {summary.ascending, tile_->size() / summary.runs};
}

Offset View::position_of(Offset etypes) const {
  if (etypes < 0) {
    base::fail(MPI_ERR_ARG, "the offset is {}, and must not be negative", etypes);
  }
  Offset position = 0;
  if (__builtin_mul_overflow(etypes, etype_bytes_, &position)) {
    base::fail(MPI_ERR_ARG, "offset {} of the view would lie beyond 2^63", etypes);
  }
  return position;
}

FileExtents View::extents_at(Offset position, std::size_t bytes) const {
  if (bytes == 0) {
    return {};
  }
  if (empty()) {
    base::fail(MPI_ERR_TYPE, "the view has no room for {} bytes: its filetype has no data", bytes);
  }
  const datatype::Interval bounds = tile_->map().true_bounds;
  const __int128_t start = position;
  const __int128_t last_tile = (start + bytes - 1) / tile_->size();
  if (start < 0 || start + bytes > largest_offset ||
      displacement_ + last_tile * tile_->extent() + bounds.upper > largest_offset) {
    base::fail(MPI_ERR_ARG, "{} bytes at offset {} of the view would lie beyond 2^63", bytes,
               etypes_before(position));
  }
  // Tiles that overlap do no harm to an access that stays within one.
  AccessPattern pattern = pattern_;
  pattern.ascending &= start / tile_->size() == last_tile || tile_->extent() >= bounds.extent();
  const FileExtents tiles{*tile_, static_cast<Offset>(last_tile) + 1, displacement_, pattern};
  return tiles.slice(static_cast<std::size_t>(start), bytes);
}

Offset View::byte_offset(Offset position) const {
  return empty() ? displacement_ : extents_at(position, 1).offset_of(0);
}

Offset View::etypes_before_end(Offset file_bytes) const {
  if (empty() || file_bytes <= displacement_) {
    return 0;
  }
  const Offset extent = tile_->extent();
  const Offset tiles = extent == 0 ? 1 : (file_bytes - displacement_ - 1) / extent + 1;
  const std::size_t seen = extents_at(0, tile_->packed_bytes(tiles)).bytes_before(file_bytes);
  return static_cast<Offset>(base::divide_up(seen, etype_bytes_));
}

}  // namespace weft::io
