// GPUDirect Storage: device memory to and from one file through cuFile, which is loaded on first
// use.
#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>

#include "base/descriptor.hpp"
#include "base/immovable.hpp"
#include "base/settings.hpp"
#include "io/cufile_types.hpp"
#include "io/footprint.hpp"
#include "io/posix_file.hpp"

namespace weft::io {

class DirectPath : base::Immovable {
 public:
  DirectPath(PosixFile& file, const base::Settings& settings);
  ~DirectPath();

  // Whether it is worth trying on a transfer of device memory.
  bool suits(const Transfer& transfer) const;

  // The whole pages in a run, which are all that cuFile is given. It would read, change and rewrite
  // any other page, whose rest another rank may be writing.
  static Range whole_pages(Range run);

  // Moves as much of the front of `data` as cuFile will, and returns how much that was. It blocks,
  // on any thread. After a failure it tells the user, and suits nothing more.
  std::size_t move(Direction direction, Offset offset, const Buffer& data);

 private:
  cufile::Handle handle();

  PosixFile& file_;
  std::size_t shortest_run_;
  std::atomic<bool> usable_;

  std::mutex registering_;
  base::Descriptor descriptor_;
  cufile::Handle handle_ = nullptr;
};

}  // namespace weft::io
