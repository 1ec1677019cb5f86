// One rank's way to the bytes of a file, from memory of any kind and layout.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "base/immovable.hpp"
#include "base/semaphore.hpp"
#include "base/task.hpp"
#include "io/chores.hpp"
#include "io/direct_path.hpp"
#include "io/footprint.hpp"
#include "io/posix_file.hpp"
#include "runtime/engine.hpp"

namespace weft::io {

struct WriteCount {
  void add(Range run) {
    ++runs;
    bytes += run.bytes();
  }

  std::size_t runs = 0;
  std::size_t bytes = 0;
};

class Storage : base::Immovable {
 public:
  // Opens the file, and needs no lock for that.
  Storage(runtime::Engine& engine, std::string path, int flags, mode_t permissions);

  PosixFile& file() { return file_; }

  // Returns how many bytes it moved: all, or for a read those that come before the file's end.
  base::Task<std::size_t> move(Chores& chores, const Transfer& transfer);

  // For the runs that one transfer or one window has taken.
  void announce_if_scattered(WriteCount count) const;

  void set_locking(bool locking) { locking_ = locking; }

  // Runs `work`. With locking, it first waits until nobody else writes the range, or reads it while
  // we write. So `work` must not wait for another rank.
  base::Task<> guarded(Chores& chores, Direction direction, Range range, base::Task<> work);

  // How the last transfer of device memory went: "cufile" or "staged". Empty before the first.
  std::string_view device_path() const { return device_path_; }

 private:
  base::Task<std::size_t> move_on_host(Chores& chores, const Transfer& transfer);
  base::Task<std::size_t> move_in_stages(Chores& chores, const Transfer& transfer);
  base::Task<> move_chunk(Chores& chores, Transfer chunk, std::size_t start, std::size_t& moved);
  base::Task<std::size_t> move_directly(Chores& chores, const Transfer& transfer);
  base::Task<std::size_t> move_run_directly(Chores& chores, const Transfer& run);
  base::Task<> lock(Chores& chores, Direction direction, Range range);

  base::Scheduler& scheduler_;
  PosixFile file_;
  DirectPath direct_;
  std::string_view device_path_;

  bool locking_ = false;
  base::Semaphore own_turn_{1};  // The system's locks do not keep our own operations apart.
};

}  // namespace weft::io
