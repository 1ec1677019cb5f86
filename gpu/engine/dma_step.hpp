// Runs a step on a copy engine, for when the program's kernels leave no room for the worker.
//
// The driver makes every copy within a GPU with a kernel of its own, so the data goes through the
// host.
#pragma once

#include <cstddef>

#include "base/async/task.hpp"
#include "base/bytes.hpp"
#include "base/cpu.hpp"
#include "gpu/engine/device_engine.hpp"
#include "gpu/engine/step.hpp"

namespace weft::gpu {

inline constexpr std::size_t largest_dma_step = 16 * base::mebibyte;

inline bool suits_copy_engine(const Step& step) {
  return step.header.kind == StepKind::copy && step.bytes <= largest_dma_step;
}

// Roughly, over PCIe.
inline base::Nanoseconds time_on_copy_engine(const Step& step) {
  constexpr std::size_t bytes_per_nanosecond = 40;
  return static_cast<base::Nanoseconds>(step.bytes * (1 + step.header.outputs) /
                                        bytes_per_nanosecond);
}

base::Task<> run_on_copy_engine(Context& context, Step step, Turn turn);

// Reads the flags of `slot`, which lies in an arena, until each of its tiles has been written.
base::Task<> wait_for_flags(Context& context, base::Bytes slot, Turn turn);

}  // namespace weft::gpu
