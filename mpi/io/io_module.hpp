// What all the files of one engine share.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/immovable.hpp"
#include "gpu/block_cache.hpp"
#include "mpi/io/counter_pool.hpp"
#include "mpi/io/datarep.hpp"
#include "mpi/io/file_extents.hpp"
#include "mpi/io/work_queue.hpp"
#include "runtime/engine.hpp"

namespace weft::io {

// Host memory that goes back to a cache, so that the next call takes no page faults for it.
struct PooledBuffer {
  gpu::Block block;
  Buffer buffer;
};

// It outlives the files.
class IoModule : base::Immovable {
 public:
  explicit IoModule(runtime::Engine& engine);

  runtime::Engine& engine() const { return engine_; }

  // Throws MPI_ERR_UNSUPPORTED_DATAREP for a name that is neither registered nor, in any case,
  // predefined.
  const Datarep& datarep(std::string_view name) const;
  void register_datarep(std::string_view name, UserFunctions functions);

  // The queue of nonblocking operations. Its thread starts with the first call.
  WorkQueue& background();

  PooledBuffer acquire_buffer(std::size_t bytes);

  CounterPool& counters() { return counters_; }

 private:
  bool add(std::string_view name, Datarep::Kind kind, UserFunctions functions = {});

  runtime::Engine& engine_;
  std::map<std::string, Datarep, std::less<>> datareps_;
  CounterPool counters_;
  gpu::BlockCache blocks_;
  WorkQueue background_;
};

}  // namespace weft::io
