// The output, as a table or as JSON lines. Each line is flushed, so that it survives a crash or a
// time-out later in the run.
#pragma once

#include <string>

#include "benchmark.hpp"
#include "footprint.hpp"
#include "harness.hpp"
#include "options.hpp"

namespace weft::bench {

struct Setup {
  std::string library;
  int ranks = 0;
  // Empty for host buffers.
  std::string gpu;
  // Why there is no GPU, if one was looked for.
  std::string why_no_gpu;
};

void print_setup(const Options& options, const Setup& setup);
// The rows that follow are for this kind of device memory.
void print_memory_kind(const Options& options, MemoryKind kind);
void print_row(const Options& options, const Job& job, const Benchmark& benchmark, const Case& test,
               const Measurement& result);
void print_footprint(const Options& options, const Footprint& footprint);

}  // namespace weft::bench
