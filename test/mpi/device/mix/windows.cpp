// A step of puts, gets and accumulates between random ranks. Each has a part of its target's window
// to itself.
#include <deque>
#include <optional>

#include "mpi/device/mix/layout.hpp"
#include "mpi/device/mix/mix.hpp"

namespace weft::test::mix {
namespace {

enum class Verb { put, get, accumulate };

struct Access {
  // Adds the access's part to its target's window.
  Access(Mix& mix, const Load& load, std::vector<std::size_t>& window_bytes)
      : origin{mix.shared.below(size())},
        target{mix.shared.below(size())},
        payload{random_payload(mix.shared, load.random_bytes(mix.shared))},
        verb{
            mix.shared.among({Verb::put, Verb::get,
                              payload.element_bytes == word_bytes ? Verb::accumulate : Verb::put})},
        target_layout{mix.shared, payload},
        displacement{base::round_up(window_bytes[target], payload.element_bytes)} {
    window_bytes[target] = displacement + target_layout.span_bytes();
    if (origin == rank()) {
      origin_layout.emplace(mix.own, payload);
      origin_slice = mix.buffers.take(origin_layout->span_bytes(), payload.element_bytes);
    }
  }

  // Gives each side data of its own, and records what each should hold afterwards.
  void write_data(Mix& mix, const Slice& window) const {
    const std::uint64_t seed = mix.shared.next();
    if (origin != rank() && target != rank()) {
      return;
    }
    const std::vector<std::byte> at_origin = pattern(seed, payload.bytes());
    const std::vector<std::byte> at_target = pattern(seed + 1, payload.bytes());
    std::vector<std::byte> result = verb == Verb::get ? at_target : at_origin;
    if (verb == Verb::accumulate) {
      Words sums = words_of(at_origin);
      add_multiple(sums, words_of(at_target));
      base::copy_bytes(result.data(), bytes_of(sums));
    }
    const auto prepare = [&](const Layout& layout, const Slice& slice, base::Bytes before,
                             base::Bytes after) {
      layout.unpack(before, slice.expected());
      mix.write(slice);
      layout.unpack(after, slice.expected());
    };
    if (origin == rank()) {
      prepare(*origin_layout, origin_slice, at_origin, verb == Verb::get ? result : at_origin);
    }
    if (target == rank()) {
      prepare(target_layout, window.part(displacement, target_layout.span_bytes()), at_target,
              result);
    }
  }

  void issue(MPI_Win window) const {
    const auto call = [&](auto function, auto... operation) {
      function(origin_slice.data(), origin_layout->count(), origin_layout->type(), target,
               static_cast<MPI_Aint>(displacement), target_layout.count(), target_layout.type(),
               operation..., window);
    };
    if (verb == Verb::put) {
      call(MPI_Put);
    } else if (verb == Verb::get) {
      call(MPI_Get);
    } else {
      call(MPI_Accumulate, MPI_SUM);
    }
  }

  int origin;
  int target;
  Payload payload;
  Verb verb;
  Layout target_layout;
  std::size_t displacement;
  std::optional<Layout> origin_layout;
  Slice origin_slice;
};

void between_fences(MPI_Win window, auto issue_all) {
  MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
  issue_all();
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
}

void under_lock(MPI_Win window, auto issue_all) {
  MPI_Win_lock_all(0, window);
  MPI_Win_sync(window);
  MPI_Barrier(MPI_COMM_WORLD);
  issue_all();
  MPI_Win_flush_all(window);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_sync(window);
  MPI_Win_unlock_all(window);
}

}  // namespace

void access_window(Mix& mix, const Load& load) {
  std::vector<std::size_t> window_bytes(size());
  std::deque<Access> accesses;
  for (int index = 0; index < load.operations; ++index) {
    accesses.emplace_back(mix, load, window_bytes);
  }
  const Slice memory = mix.buffers.take(window_bytes[rank()], sizeof(std::uint64_t));
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(memory.data(), static_cast<MPI_Aint>(memory.size), 1, MPI_INFO_NULL,
                 MPI_COMM_WORLD, &window);
  const auto issue_all = [&] {
    for (const Access& access : accesses) {
      if (access.origin == rank()) {
        access.issue(window);
        mix.use_cuda();
      }
    }
  };
  for (int round = 0; round < load.rounds; ++round) {
    CAPTURE(round);
    for (const Access& access : accesses) {
      access.write_data(mix, memory);
    }
    if (mix.shared.one_in(3)) {
      under_lock(window, issue_all);
    } else {
      between_fences(window, issue_all);
    }
    mix.buffers.check();
  }
  MPI_Win_free(&window);
}

}  // namespace weft::test::mix
