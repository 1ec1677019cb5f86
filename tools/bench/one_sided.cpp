// Benchmarks of puts, gets and accumulates, from the first rank to the last, under
// MPI_Win_lock_all. The target makes no call of its own.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <memory>

#include "benchmark.hpp"

namespace weft::bench {
namespace {

enum class Access { put, get, accumulate };
enum class Flavor { allocate, create };

// How many accesses come before each flush.
std::size_t stream_length(std::size_t bytes, bool streams) {
  return streams ? in_flight(bytes) : 1;
}

class LockedWindow {
 public:
  LockedWindow(const Job& job, Flavor flavor, std::size_t bytes) : memory_{job.result} {
    const auto own = static_cast<MPI_Aint>(job.rank == job.size - 1 ? bytes : 0);
    if (flavor == Flavor::allocate) {
      MPI_Win_allocate(own, sizeof(float), MPI_INFO_NULL, MPI_COMM_WORLD,
                       static_cast<void*>(&memory_), &handle_);
    } else {
      MPI_Win_create(memory_, own, sizeof(float), MPI_INFO_NULL, MPI_COMM_WORLD, &handle_);
    }
    MPI_Win_lock_all(0, handle_);
  }

  LockedWindow(const LockedWindow&) = delete;
  LockedWindow& operator=(const LockedWindow&) = delete;

  ~LockedWindow() {
    if (can_count_on_other_ranks()) {
      MPI_Win_unlock_all(handle_);
      MPI_Win_free(&handle_);
    }
  }

  MPI_Win handle() const { return handle_; }
  float* memory() const { return memory_; }

  // Orders the target's own loads and stores with the origin's accesses.
  void synchronize() const {
    MPI_Win_sync(handle_);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(handle_);
  }

 private:
  MPI_Win handle_ = MPI_WIN_NULL;
  float* memory_;
};

template <Access access>
void access_and_flush(const Job& job, MPI_Win window, int count, std::size_t length) {
  const int target = job.size - 1;
  for (std::size_t slot = 0; slot < length; ++slot) {
    const auto place = static_cast<MPI_Aint>(slot * count);
    float* const own = job.source + place;
    if constexpr (access == Access::put) {
      MPI_Put(own, count, MPI_FLOAT, target, place, count, MPI_FLOAT, window);
    } else if constexpr (access == Access::get) {
      MPI_Get(own, count, MPI_FLOAT, target, place, count, MPI_FLOAT, window);
    } else {
      MPI_Accumulate(own, count, MPI_FLOAT, target, place, count, MPI_FLOAT, MPI_SUM, window);
    }
  }
  MPI_Win_flush(target, window);
}

// The check starts from zeros, so one accumulate leaves what a put would.
template <Access access>
Case one_sided(const Job& job, const std::shared_ptr<LockedWindow>& window, std::size_t bytes,
               bool streams) {
  const auto count = static_cast<int>(bytes / sizeof(float));
  const std::size_t length = stream_length(bytes, streams);
  Case test{.bytes = bytes_of(count), .operations = static_cast<int>(length)};

  const bool is_origin = job.rank == 0;
  if (is_origin || job.rank == job.size - 1) {
    const bool gives = is_origin != (access == Access::get);
    std::vector<Region>& regions = gives ? test.inputs : test.outputs;
    regions.push_back(data_of(0, is_origin ? job.source : window->memory(), length * count));
  }
  test.round = [=, &job] {
    if (is_origin) {
      access_and_flush<access>(job, window->handle(), count, length);
    }
  };
  test.around_check = [window] { window->synchronize(); };
  return test;
}

// No standard call allocates a window in device memory.
template <Access access, bool streams>
std::vector<Case> on_each_flavor(const Job& job) {
  std::size_t window_bytes = 0;
  for (const std::size_t bytes : job.sizes) {
    window_bytes = std::max(window_bytes, bytes * stream_length(bytes, streams));
  }
  std::vector<Case> cases;
  for (const Flavor flavor : {Flavor::allocate, Flavor::create}) {
    if (flavor == Flavor::allocate && job.on_device) {
      continue;
    }
    const auto window = std::make_shared<LockedWindow>(job, flavor, window_bytes);
    for (const std::size_t bytes : job.sizes) {
      cases.push_back(one_sided<access>(job, window, bytes, streams));
      cases.back().variant = flavor == Flavor::allocate ? "allocate" : "create";
    }
  }
  return cases;
}

constexpr std::array window_benchmarks{
    Benchmark{"put", "MPI_Put and a flush", on_each_flavor<Access::put, false>, 2, false},
    Benchmark{"get", "MPI_Get and a flush", on_each_flavor<Access::get, false>, 2, false},
    Benchmark{"accumulate", "MPI_Accumulate and a flush", on_each_flavor<Access::accumulate, false>,
              2, false},
    Benchmark{"puts", "up to 64 puts for each flush", on_each_flavor<Access::put, true>, 2, false},
    Benchmark{"gets", "the same with gets", on_each_flavor<Access::get, true>, 2, false},
    Benchmark{"accumulates", "the same with accumulates", on_each_flavor<Access::accumulate, true>,
              2, false},
};

}  // namespace

std::span<const Benchmark> one_sided_benchmarks() {
  return window_benchmarks;
}

}  // namespace weft::bench
