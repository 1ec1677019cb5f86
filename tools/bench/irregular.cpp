// The exchanges of particle codes and of unstructured and adaptive meshes. A kernel rewrites what a
// rank sends in every round.
#include <mpi.h>

#include <array>
#include <memory>
#include <random>

#include "benchmark.hpp"
#include "committed_type.hpp"
#include "forms.hpp"
#include "messages.hpp"

namespace weft::bench {
namespace {

// From 1 to 3 KiB, and not the same in both directions.
int uneven_count(int from, int to) {
  return 256 + (from * 197 + to * 331) % 513;
}

Blocks uneven_blocks_from(const Job& job, int from) {
  Blocks blocks;
  for (int to = 0; to < job.size; ++to) {
    blocks.add(uneven_count(from, to));
  }
  return blocks;
}

std::vector<Case> uneven_alltoallv(const Job& job) {
  struct Layout {
    Blocks sent;
    Blocks received;
  };
  const auto layout = std::make_shared<Layout>();
  auto& [sent, received] = *layout;
  sent = uneven_blocks_from(job, job.rank);
  Case test{.bytes = bytes_of(uneven_blocks_from(job, 0).total),
            .rewrites = true,
            .inputs = {data_of(job.rank, job.source, sent.total)}};
  for (int from = 0; from < job.size; ++from) {
    const int count = uneven_count(from, job.rank);
    test.outputs.push_back(data_of(from, job.result + received.total, count,
                                   uneven_blocks_from(job, from).starts[job.rank]));
    received.add(count);
  }
  const Call call =
      call_of(BENCH_FORMS(MPI_Alltoallv, MPI_Ialltoallv), job.source, sent.counts.data(),
              sent.starts.data(), MPI_FLOAT, job.result, received.counts.data(),
              received.starts.data(), MPI_FLOAT, MPI_COMM_WORLD);
  return in_each_form(job, {{test, call, layout}});
}

// The first and the last rank exchange with each other, and the rest with MPI_PROC_NULL.
int opposite_end(const Job& job) {
  if (job.rank == 0) {
    return job.size - 1;
  }
  return job.rank == job.size - 1 ? 0 : MPI_PROC_NULL;
}

constexpr int indexed_cells = 200'000;
constexpr int largest_cell_step = 16;
constexpr int mesh_cells = indexed_cells * largest_cell_step + 1;

// No two are adjacent, and all ranks get the same.
std::vector<int> irregular_cells() {
  std::minstd_rand generator;
  std::vector<int> cells(indexed_cells);
  int cell = 0;
  for (int& next : cells) {
    cell += 2 + static_cast<int>(generator() % (largest_cell_step - 1));
    next = cell;
  }
  return cells;
}

Case indexed_case(const Job& job, const char* variant) {
  Case test{.variant = variant, .bytes = bytes_of(indexed_cells), .round = [] {}};
  if (const int peer = opposite_end(job); peer != MPI_PROC_NULL) {
    const std::vector<int> cells = irregular_cells();
    test.rewrites = true;
    test.inputs = {scattered(job, test, job.source, cells, {.first_rank = job.rank})};
    test.outputs = {scattered(job, test, job.result, cells, {.first_rank = peer}),
                    scattered(job, test, job.result, other_cells(cells, mesh_cells), poison)};
  }
  return test;
}

void exchange_with(int peer, const float* source, float* result, int count, MPI_Datatype type) {
  MPI_Sendrecv(source, count, type, peer, 0, result, count, type, peer, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}

Case as_indexed_type(const Job& job) {
  const std::vector<int> lengths(indexed_cells, 1);
  MPI_Datatype handle = MPI_DATATYPE_NULL;
  MPI_Type_indexed(indexed_cells, lengths.data(), irregular_cells().data(), MPI_FLOAT, &handle);
  Case test = indexed_case(job, "type");
  test.round = [&job, type = std::make_shared<CommittedType>(handle)] {
    exchange_with(opposite_end(job), job.source, job.result, 1, type->handle());
  };
  return test;
}

Case packed_by_kernels(const Job& job) {
  Case test = indexed_case(job, "packed");
  if (opposite_end(job) != MPI_PROC_NULL) {
    test.round = [&job, sent = test.inputs.front(), received = test.outputs.front()] {
      float* const packed_source = job.source + least_buffer_bytes / 2 / sizeof(float);
      float* const packed_result = job.result + least_buffer_bytes / 2 / sizeof(float);
      job.memory->pack(sent, packed_source);
      exchange_with(opposite_end(job), packed_source, packed_result, indexed_cells, MPI_FLOAT);
      job.memory->unpack(packed_result, received);
    };
  }
  return test;
}

std::vector<Case> indexed(const Job& job) {
  return {as_indexed_type(job), packed_by_kernels(job)};
}

// The time is that for one buffer each way. A core would take far longer to rewrite buffers of the
// GPU's size than to send them.
Case separate_allocations(const Job& job, int buffers) {
  const int count = (job.on_device ? 320 : 4) * 1024 / static_cast<int>(sizeof(float));
  const int peer = opposite_end(job);
  Case test{.variant = std::to_string(buffers),
            .bytes = bytes_of(count),
            .operations = buffers,
            .rewrites = true};
  const auto allocate = [&] {
    const Buffer buffer = job.memory->allocate(count, job.memory_kind);
    test.resources.push_back(buffer);
    return buffer.get();
  };
  Messages messages;
  for (int tag = 0; peer != MPI_PROC_NULL && tag < buffers; ++tag) {
    const std::size_t first_index = static_cast<std::size_t>(tag) * count;
    test.inputs.push_back(data_of(job.rank, allocate(), count, first_index));
    test.outputs.push_back(data_of(peer, allocate(), count, first_index));
    messages.sends.push_back({test.inputs.back().data, count, peer, tag});
    messages.receives.push_back({test.outputs.back().data, count, peer, tag});
  }
  test.round = persistent_round(messages);
  return test;
}

std::vector<Case> many_buffers(const Job& job) {
  return {separate_allocations(job, 200), separate_allocations(job, 1200)};
}

constexpr std::array all_irregular_benchmarks{
    Benchmark{"alltoallv", "a kernel, and MPI_Alltoallv with uneven blocks of 1-3 KiB",
              uneven_alltoallv, 1, false},
    Benchmark{"indexed", "a kernel, and 200,000 cells as an indexed type or packed by kernels",
              indexed, 2, false},
    Benchmark{"many_buffers", "a kernel, and 200 or 1,200 allocations of 320 KiB (host: 4 KiB)",
              many_buffers, 2, false},
};

}  // namespace

std::span<const Benchmark> irregular_benchmarks() {
  return all_irregular_benchmarks;
}

}  // namespace weft::bench
