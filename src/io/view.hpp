// The bytes of a file that one rank sees: a filetype, tiled from a displacement on.
#pragma once

#include <cstddef>

#include "datatype/type.hpp"
#include "io/footprint.hpp"
#include "io/representation.hpp"

namespace weft::io {

// Positions count etypes, as MPI's offsets do. A view never changes, so an operation can keep one.
class View {
 public:
  // Checks its arguments. It may call a user's extent function.
  View(Offset displacement, datatype::Type& etype, datatype::Type& filetype,
       const Representation& representation);

  Offset displacement() const { return displacement_; }
  const datatype::SharedType& etype() const { return etype_; }
  const datatype::SharedType& filetype() const { return filetype_; }
  const Representation& representation() const { return representation_; }

  // Whether it sees nothing, because its filetype has no data.
  bool empty() const { return tile_->size() == 0; }

  // How many etypes take so many bytes in the file. Throws unless that is a whole number.
  Offset etypes_in(std::size_t bytes) const;

  // Both throw for a position that is negative, and for a byte beyond the largest offset.
  Footprint footprint(Offset position, std::size_t bytes) const;
  Offset byte_offset(Offset position) const;

  // The position of the first etype that starts at or after the end of a file of this size.
  Offset position_of_end(Offset file_bytes) const;

 private:
  Offset displacement_;
  datatype::SharedType etype_;
  datatype::SharedType filetype_;
  const Representation& representation_;

  // As they are in the file.
  std::size_t etype_bytes_;
  datatype::SharedType tile_;
  Texture texture_;  // Of one tile.
};

}  // namespace weft::io
