// Work that is staged a chunk at a time, so that its steps overlap and its memory is bounded.
#pragma once

#include <algorithm>
#include <cstddef>

#include "base/async/scheduler.hpp"
#include "base/async/task.hpp"
#include "base/async/task_group.hpp"
#include "base/bytes.hpp"

namespace weft::datatype {

// A chunk takes several times as long to cross the bus as its copy takes to start.
inline constexpr std::size_t host_chunk_bytes = base::mebibyte;
inline constexpr std::size_t device_chunk_bytes = 8 * base::mebibyte;
inline constexpr std::size_t chunks_in_flight = 3;

// Awaits the task `step(offset, length)` for each chunk of `bytes`, `depth` of them at a time.
template <class Step>
base::Task<> in_chunks(base::Scheduler& scheduler, std::size_t bytes, std::size_t chunk_bytes,
                       const Step& step, std::size_t depth = chunks_in_flight) {
  if (bytes <= chunk_bytes) {
    co_await step(0, bytes);
    co_return;
  }
  base::TaskGroup chunks{scheduler};
  for (std::size_t offset = 0; offset < bytes; offset += chunk_bytes) {
    co_await chunks.make_room(depth);
    chunks.start(step(offset, std::min(chunk_bytes, bytes - offset)));
  }
  co_await chunks.finish();
}

}  // namespace weft::datatype
