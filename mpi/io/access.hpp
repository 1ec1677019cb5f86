// One rank's read or write, as a series of transfers that need no conversion.
#pragma once

#include <cstddef>
#include <memory>

#include "base/async/task.hpp"
#include "mpi/io/datarep.hpp"
#include "mpi/io/file_extents.hpp"
#include "mpi/io/io_module.hpp"
#include "mpi/io/view.hpp"

namespace weft::io {

// Data that is stored as it is in memory makes one batch. Other data is converted a batch at a
// time:
//
//   while (!finished()) { open_batch(); move batch(); close_batch(bytes moved); }
class Access {
 public:
  // An access that is already finished.
  Access() = default;

  // Checks that the data suits the view. It may call a user's extent function.
  Access(Direction direction, UserData data, std::shared_ptr<const View> view);

  // How far it advances a file pointer.
  Offset stored_bytes() const { return static_cast<Offset>(stored_bytes_); }

  // Comes before the first batch. Throws for a position that the view does not have.
  void set_position(Offset position);
  Range range() const { return extents_.range(); }

  bool finished() const { return stored_done_ == extents_.bytes(); }
  void end();

  base::Task<> open_batch(IoModule& io_module);
  const FileTransfer& batch() const { return batch_; }
  bool is_last_batch() const { return stored_done_ + batch_.data.bytes == extents_.bytes(); }
  base::Task<> close_batch(std::size_t moved);

  // In bytes of memory.
  std::size_t bytes_done() const { return bytes_done_; }

 private:
  bool converts() const { return stored_unit_bytes_ != 0; }
  base::Task<> convert(std::size_t stored_bytes) const;

  Direction direction_ = Direction::read;
  UserData data_;
  std::shared_ptr<const View> view_;

  // Sizes in the file. That of a unit is zero unless the data is converted.
  std::size_t stored_bytes_ = 0;
  std::size_t stored_unit_bytes_ = 0;

  FileExtents extents_;
  FileTransfer batch_;
  PooledBuffer converted_;
  std::size_t stored_done_ = 0;
  std::size_t bytes_done_ = 0;
};

}  // namespace weft::io
