// The kernel that runs steps. It takes all that the host has queued, and what follows soon after.
//
// Reads of one host cache line are served one at a time, so only block 0, the leader, polls the
// host. It forwards the steps to a ring in device memory, where the other blocks, the followers,
// share out their tiles. Only the leader decides when the kernel ends, by its own clock. No block
// waits for a follower, so they need not all be resident. CUDA starts block 0 first.
//
// Memory order, in PTX's terms. Each edge is a release pattern that meets an acquire load of a
// scope which holds both threads, and barriers extend the edges to the other threads of a block:
//
//   host -> follower       the host's release stores; acquire loads of system scope
//   follower -> peer       a fence and a flag store of system scope; acquire loads of that scope
//   follower -> last one   a fence of GPU scope on either side of an atomic add in local memory
//   last follower -> host  a fence and a store of system scope; the host's acquire load
//
// The first edge passes through the leader, which copies each word with no fence. That rests on the
// hardware: the leader writes nothing else, and what the host wrote before a word that the leader
// has seen is visible to the whole GPU.
//
// `Block` supplies threads, barriers, a clock and those accesses: see cuda_block.cuh.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/engine/command_ring.hpp"
#include "gpu/engine/launch_gate.hpp"
#include "gpu/engine/step.hpp"
#include "gpu/portable.hpp"

// The arrays here are C's, since device code cannot call std::array's members.
namespace weft::gpu {

enum class Scope { gpu, system };

// A peer that has launched its side signals within some microseconds. After this long the step is
// left to the host, so that a dead or stopped peer never keeps a kernel running.
inline constexpr std::int64_t longest_wait_nanoseconds = 50'000;

// Steady traffic must not starve a cudaDeviceSynchronize or cudaFree in another thread.
inline constexpr std::int64_t longest_life_nanoseconds = 4'000'000;

// A lane's part of a window.
struct alignas(16) WordPair {
  std::uint64_t first;
  std::uint64_t second;
};

inline constexpr unsigned lanes_per_line = words_per_line / 2;
inline constexpr unsigned warp_lanes = window_lines * lanes_per_line;

// Reads a ring a window at a time. All lanes of the block's first warp use it together.
template <class Block>
class RingReader {
 public:
  WEFT_IN_KERNEL RingReader(const WorkerArguments& arguments, Lines& ring)
      : arguments_{arguments}, ring_{ring}, line_{arguments.first_line} {}

  // Passes the last window's steps, and reads on. One line returns sooner than a whole window, so a
  // reader that has caught up asks for no more. The first window holds a whole step.
  WEFT_IN_KERNEL void read() {
    line_ += lines();
    if (line_ == arguments_.first_line) {
      words_ = Block::for_lanes(
          [&](unsigned lane) { return Block::load_argument(&arguments_.first_window[2 * lane]); });
    } else {
      words_ = Block::for_lanes([&](unsigned lane) {
        const WordPair invalid{parity_of(line_of(lane)) ^ parity_bit, 0};
        return lane < wanted_lanes_ ? Block::load_pair(ring_.at(line_, 2 * lane)) : invalid;
      });
    }
    find_steps();
  }

  WEFT_IN_KERNEL LineNumber line() const { return line_; }
  WEFT_IN_KERNEL LineNumber line_of(unsigned lane) const { return line_ + lane / lanes_per_line; }
  WEFT_IN_KERNEL const WordPair& words_of(unsigned lane) const { return words_[lane]; }

  // The whole steps at the front of the window take so many lines, and so many lanes.
  WEFT_IN_KERNEL unsigned lines() const { return lanes_ / lanes_per_line; }
  WEFT_IN_KERNEL unsigned lanes() const { return lanes_; }

  // Whether a marker follows those steps.
  WEFT_IN_KERNEL bool is_stopped() const {
    return Block::ballot([&](unsigned lane) {
             return lane == lanes_ && words_[lane].first == stop_marker(line_of(lane));
           }) != 0;
  }

 private:
  WEFT_IN_KERNEL void find_steps() {
    const unsigned valid = Block::ballot([&](unsigned lane) {
      const unsigned parity = parity_of(line_of(lane));
      return (((words_[lane].first ^ parity) | (words_[lane].second ^ parity)) & parity_bit) == 0;
    });
    const unsigned ends = Block::ballot([&](unsigned lane) {
      return lane % lanes_per_line == lanes_per_line - 1 &&
             (words_[lane].first & last_line_bit) != 0;
    });
    const unsigned valid_prefix = valid & ~(valid + 1);
    lanes_ = Block::bit_width(ends & valid_prefix);
    wanted_lanes_ = valid_prefix != 0 ? warp_lanes : lanes_per_line;
  }

  const WorkerArguments& arguments_;
  Lines& ring_;
  LineNumber line_;
  typename Block::template PerLane<WordPair> words_;
  unsigned lanes_ = 0;
  unsigned wanted_lanes_ = 0;
};

template <class Block>
WEFT_IN_KERNEL void lead(const WorkerArguments& arguments, DeviceRing& device_ring) {
  RingReader<Block> reader{arguments, arguments.ring->lines};
  const std::int64_t start = Block::nanoseconds();
  for (std::int64_t last_step = start;;) {
    reader.read();
    Block::for_lanes([&](unsigned lane) {
      if (lane < reader.lanes()) {
        Block::store_pair(device_ring.lines.at(reader.line(), 2 * lane), reader.words_of(lane));
      }
      return lane;
    });
    const std::int64_t now = Block::nanoseconds();
    last_step = reader.lanes() != 0 ? now : last_step;

    // A follower may not have started yet, so one kernel never laps the device ring.
    const bool is_full = reader.line() - arguments.first_line >= ring_lines - 2 * window_lines;
    const bool is_idle = reader.lanes() == 0 && now - last_step >= arguments.linger_nanoseconds;
    const bool is_due = is_full || is_idle || now - start > longest_life_nanoseconds;
    if (reader.is_stopped() || Block::ballot([&](unsigned) { return is_due; }) != 0) {
      break;
    }
  }
  if (Block::thread() == 0) {
    const LineNumber end = reader.line() + reader.lines();
    Block::store(device_ring.lines.at(end, 0), stop_marker(end));
    Block::store(&arguments.ring->end, has_ended_bit | end);
  }
}

// What a follower's first warp hands to the whole block, in shared memory.
struct Window {
  // The padding keeps a whole Step within the array, whichever line it starts on.
  WordPair words[warp_lanes + most_step_lines * lanes_per_line];
  LineNumber line;
  unsigned own_steps;  // A bit for the first lane of each step that this follower has a part in.
  bool is_last;
};

// Of this follower among a step's. It has a part if that is less than their number.
template <class Block>
WEFT_IN_KERNEL unsigned place_in(const StepHeader& header) {
  const unsigned own = Block::index() - 1;
  const auto first = static_cast<unsigned>(header.first_follower);
  return own >= first ? own - first : own + (Block::count() - 1) - first;
}

// Reads until there is work for this follower, or the kernel is to end.
template <class Block>
WEFT_IN_KERNEL void find_own_steps(RingReader<Block>& reader, Window& window) {
  while (true) {
    reader.read();
    const unsigned own_steps = Block::ballot([&](unsigned lane) {
      const std::uint64_t word = reader.words_of(lane).first;
      const auto header = same_bits<StepHeader>(decode(word));
      return lane < reader.lanes() && lane % lanes_per_line == 0 && (word & first_line_bit) != 0 &&
             place_in<Block>(header) < header.followers;
    });
    const bool is_last = reader.is_stopped();
    if (own_steps != 0 || is_last) {
      Block::for_lanes([&](unsigned lane) {
        window.words[lane] = {decode(reader.words_of(lane).first),
                              decode(reader.words_of(lane).second)};
        return lane;
      });
      if (Block::thread() == 0) {
        window.line = reader.line();
        window.own_steps = own_steps;
        window.is_last = is_last;
      }
      return;
    }
  }
}

// For one run of tiles. A thread polls each tile's flag of each input.
template <class Block>
WEFT_IN_KERNEL bool wait_for_inputs(const Step& step, std::size_t offset, unsigned bytes) {
  bool is_late = false;
  WEFT_ROLLED
  for (unsigned index = Block::thread(); index < step.header.inputs * longest_run;
       index += Block::threads()) {
    const unsigned position = index % longest_run * tile_bytes;
    if (position < bytes) {
      const std::uint64_t* flag = flag_of(step.operands[index / longest_run] + offset + position);
      const std::int64_t deadline = Block::nanoseconds() + longest_wait_nanoseconds;
      while (!is_late && Block::load_acquire(flag) != step.turn) {
        is_late = Block::nanoseconds() > deadline;
      }
    }
  }
  return !Block::any(is_late);
}

// For one run of tiles, which all threads have written. The last warp sets the flags, so that the
// first can go on polling.
template <class Block>
WEFT_IN_KERNEL void signal_outputs(const Step& step, std::size_t offset, unsigned bytes) {
  WEFT_ROLLED
  for (unsigned index = Block::threads() - 1 - Block::thread();
       index < step.header.outputs * longest_run; index += Block::threads()) {
    const unsigned position = index % longest_run * tile_bytes;
    if (position < bytes) {
      std::uint64_t* flag = flag_of(step.outputs()[index / longest_run] + offset + position);
      Block::template fence<Scope::system>();
      Block::store(flag, step.turn);
    }
  }
}

// Counts this follower. The last one gets the outcome of all, and resets the counter.
template <class Block>
WEFT_IN_KERNEL bool is_last_to_finish(std::uint32_t& counter, unsigned followers,
                                      StepOutcome& outcome) {
  constexpr std::uint32_t timed_out_unit = 1U << 16U;
  const std::uint32_t own = outcome == StepOutcome::done ? 1 : 1 + timed_out_unit;
  const std::uint32_t total = Block::fetch_add(&counter, own) + own;
  if (total % timed_out_unit != followers) {
    return false;
  }
  counter = 0;
  outcome = total == followers ? StepOutcome::done : StepOutcome::timed_out;
  return true;
}

// For the block's last thread, after a barrier. If the step signals, that thread has just passed a
// fence of system scope.
template <class Block>
WEFT_IN_KERNEL void report(const StepHeader& header, LineNumber line, StepOutcome outcome,
                           HostRing& host_ring, DeviceRing& device_ring) {
  const unsigned index = line % ring_lines;
  const bool is_fenced = header.handoff == Handoff::signal;
  if (header.followers != 1) {
    if (!is_fenced) {
      Block::template fence<Scope::gpu>();
    }
    if (!is_last_to_finish<Block>(device_ring.finished_blocks[index], header.followers, outcome)) {
      return;
    }
  }
  if (header.followers != 1 || !is_fenced) {
    Block::template fence<Scope::system>();
  }
  Block::store(&host_ring.reports[index], report_of(line, outcome));
}

template <class Block, class RunTiles>
WEFT_IN_KERNEL StepOutcome run_part(const Step& step, const StepHeader& header,
                                    const RunTiles& run_tiles) {
  const auto run_bytes = static_cast<unsigned>(header.run_tiles * tile_bytes);
  WEFT_ROLLED
  for (std::size_t offset = place_in<Block>(header) * run_bytes; offset < step.bytes;
       offset += static_cast<unsigned>(header.followers) * run_bytes) {
    const unsigned bytes = step.bytes - offset < run_bytes ? step.bytes - offset : run_bytes;
    if (header.handoff == Handoff::wait && !wait_for_inputs<Block>(step, offset, bytes)) {
      return StepOutcome::timed_out;
    }
    run_tiles(step, offset, bytes);
    if (header.handoff == Handoff::signal) {
      Block::synchronize();
      signal_outputs<Block>(step, offset, bytes);
    }
  }
  if (header.handoff != Handoff::signal) {
    Block::synchronize();
  }
  return StepOutcome::done;
}

// The two windows take turns, so that the first warp can fill one while the last still reads the
// other.
template <class Block, class RunTiles>
WEFT_IN_KERNEL void follow(const WorkerArguments& arguments, DeviceRing& device_ring,
                           Window* windows, const RunTiles& run_tiles) {
  RingReader<Block> reader{arguments, device_ring.lines};
  for (unsigned turn = 0;; turn ^= 1U) {
    Window& window = windows[turn];
    if (Block::thread() < warp_lanes) {
      find_own_steps(reader, window);
    }
    Block::synchronize();
    WEFT_ROLLED
    for (unsigned steps = window.own_steps; steps != 0; steps &= steps - 1) {
      const unsigned lane = Block::bit_width(steps & (0 - steps)) - 1;
      const auto& step = reinterpret_cast<const Step&>(window.words[lane]);
      const StepHeader& header = step.header;
      const StepOutcome outcome = run_part<Block>(step, header, run_tiles);
      if (Block::thread() == Block::threads() - 1) {
        report<Block>(header, window.line + lane / lanes_per_line, outcome, *arguments.ring,
                      device_ring);
      }
    }
    if (window.is_last) {
      return;
    }
  }
}

// There are two `windows`. `run_tiles(step, offset, bytes)` is called by all threads of a block,
// and does that part of a step.
template <class Block, class RunTiles>
WEFT_IN_KERNEL void run_worker(const WorkerArguments& arguments, std::uint64_t& gate,
                               DeviceRing& device_ring, Window* windows,
                               const RunTiles& run_tiles) {
  if (!Block::any(Block::thread() == 0 && pass_gate<Block>(gate, arguments.claim))) {
    if (Block::index() == 0 && Block::thread() == 0) {
      Block::store(&arguments.ring->skipped_claim, arguments.claim);
    }
  } else if (Block::index() != 0) {
    follow<Block>(arguments, device_ring, windows, run_tiles);
  } else if (Block::thread() < warp_lanes) {
    lead<Block>(arguments, device_ring);
  }
}

}  // namespace weft::gpu
