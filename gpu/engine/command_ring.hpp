// The memory through which the host gives steps to the worker kernel, and learns of their end.
//
// Line n lies at n % ring_lines. Every word carries its lap's
// parity, so a reader needs no head pointer and relies on nothing wider than an 8-byte access.
#pragma once

#include <cstdint>

#include "gpu/engine/step.hpp"
#include "gpu/portable.hpp"

// The arrays here are C's, since device code cannot call std::array's members.
namespace weft::gpu {

using LineNumber = std::uint32_t;  // It wraps round.

inline constexpr unsigned ring_lines = 2048;

// What a warp reads with one instruction.
inline constexpr unsigned window_lines = 8;

// Memory that is still zero is not valid in the first lap.
WEFT_ANYWHERE unsigned parity_of(LineNumber line) {
  return (line / ring_lines + 1) % 2;
}

// The low bits of a word. The other two let a warp find the steps in many lines at once.
inline constexpr unsigned parity_bit = 1;
inline constexpr unsigned first_line_bit = 2;
inline constexpr unsigned last_line_bit = 4;
inline constexpr unsigned tag_bits = 3;

WEFT_ANYWHERE std::uint64_t decode(std::uint64_t word) {
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(word) >> tag_bits);
}

// At the start of the first unwritten line, this tells the reader to leave. It is not valid there,
// and the next step overwrites it. No address, size or displacement has this value.
WEFT_ANYWHERE std::uint64_t stop_marker(LineNumber line) {
  return std::uint64_t{1} << 62U | (parity_of(line) ^ parity_bit);
}

struct Lines {
  alignas(128) std::uint64_t words[ring_lines * words_per_line];

  // `word` may lie beyond the line.
  WEFT_ANYWHERE std::uint64_t* at(LineNumber line, unsigned word) {
    return &words[(line * words_per_line + word) % (ring_lines * words_per_line)];
  }
};

enum class StepOutcome : std::uint8_t { pending, done, timed_out, revoked };

WEFT_ANYWHERE std::uint64_t report_of(LineNumber line, StepOutcome outcome) {
  return std::uint64_t{line} << 32U | static_cast<std::uint64_t>(outcome);
}

inline constexpr std::uint64_t has_ended_bit = std::uint64_t{1} << 32U;

// In pinned memory. The host writes the lines, and the kernel the rest.
struct HostRing {
  Lines lines;
  std::uint64_t reports[ring_lines];  // By each step's first line.

  // Zero until the kernel has stopped taking steps. Then has_ended_bit, and the first line it left.
  alignas(128) std::uint64_t end;

  // For launch_gate.hpp: what a copy engine writes to the gate, what it then reads there, and the
  // claim of the latest revoked launch that has come and gone.
  alignas(128) std::uint32_t revocations;
  std::uint64_t gate_copy;
  std::uint64_t skipped_claim;
};

// In device memory, for the kernel alone.
struct DeviceRing {
  Lines lines;
  std::uint32_t finished_blocks[ring_lines];
};

// Each has its own rings and stream, so that a small step never waits behind a large one.
enum class QueueKind : std::uint8_t { latency, bulk };
inline constexpr unsigned queue_kinds = 2;

struct WorkerArguments {
  HostRing* ring;
  std::uint64_t claim;
  LineNumber first_line;
  std::uint32_t linger_nanoseconds;
  QueueKind queue;

  // A copy of the lines from `first_line` on, which saves the first steps a trip across the bus.
  alignas(16) std::uint64_t first_window[window_lines * words_per_line];
};

}  // namespace weft::gpu
