// GPUDirect Storage: device memory to and from one file through cuFile, which is loaded on first
// use.
#pragma once

#include <cstddef>
#include <mutex>

#include "base/config/settings.hpp"
#include "base/error.hpp"
#include "base/immovable.hpp"
#include "base/os/descriptor.hpp"
#include "mpi/io/cufile_types.hpp"
#include "mpi/io/file_extents.hpp"
#include "mpi/io/posix_file.hpp"

namespace weft::io {

class CuFilePath : base::Immovable {
 public:
  CuFilePath(PosixFile& file, const base::Settings& settings);
  ~CuFilePath();

  bool usable() const { return usable_; }

  // Whether cuFile is worth trying on a transfer of device memory.
  bool suits(const FileTransfer& transfer) const;

  // The whole pages in a run, which are all that cuFile is given. cuFile would read, change and
  // rewrite a partial page, whose rest another rank may be writing.
  static Range whole_pages(Range run);

  // Moves as much of the front of `data` as cuFile will, and returns how much that was. Unlike the
  // other functions, it blocks and needs no lock.
  std::size_t move(Direction direction, Offset offset, const Buffer& data);

  // Announces what move() has thrown, and makes the path unusable.
  void give_up(const base::Error& cause);

 private:
  cufile::Handle handle();

  PosixFile& file_;
  std::size_t shortest_run_;
  bool usable_;

  std::mutex registering_;
  base::Descriptor descriptor_;
  cufile::Handle handle_ = nullptr;
};

}  // namespace weft::io
