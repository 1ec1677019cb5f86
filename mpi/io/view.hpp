// The bytes of a file that one rank sees: a filetype, tiled from a displacement on.
#pragma once

#include <cstddef>

#include "datatype/type.hpp"
#include "mpi/io/datarep.hpp"
#include "mpi/io/file_extents.hpp"

namespace weft::io {

// A position counts the bytes that the view sees, so an access may end inside an etype. MPI's
// offsets count etypes. A view never changes, so an operation can keep one.
class View {
 public:
  // Checks its arguments. It may call a user's extent function.
  View(Offset displacement, datatype::Type& etype, datatype::Type& filetype,
       const Datarep& datarep);

  Offset displacement() const { return displacement_; }
  const datatype::SharedType& etype() const { return etype_; }
  const datatype::SharedType& filetype() const { return filetype_; }
  const Datarep& datarep() const { return datarep_; }

  // Whether it sees nothing, because its filetype has no data.
  bool empty() const { return tile_->size() == 0; }

  // Throws for an offset that is negative or too large.
  Offset position_of(Offset etypes) const;

  // The offset of the etype in which a position lies.
  Offset etypes_before(Offset position) const {
    return position / static_cast<Offset>(etype_bytes_);
  }

  // Both throw for a byte beyond the largest offset.
  FileExtents extents_at(Offset position, std::size_t bytes) const;
  Offset byte_offset(Offset position) const;

  // The offset of the first etype that starts at or after the end of a file of this size.
  Offset etypes_before_end(Offset file_bytes) const;

 private:
  Offset displacement_;
  datatype::SharedType etype_;
  datatype::SharedType filetype_;
  const Datarep& datarep_;

  // As they are in the file.
  std::size_t etype_bytes_;
  datatype::SharedType tile_;
  AccessPattern pattern_;  // Of one tile.
};

}  // namespace weft::io
