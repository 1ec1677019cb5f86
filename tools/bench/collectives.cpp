// Benchmarks of collectives. Sizes and bus factors follow nccl-tests: the size is that of the
// larger buffer, so a collective with a block for each rank divides it among them.
#include <mpi.h>

#include <array>

#include "benchmark.hpp"

namespace weft::bench {
namespace {

constexpr int root = 0;

double share_of_others(const Job& job) {
  return static_cast<double>(job.size - 1) / job.size;
}

std::size_t all_blocks(const Job& job, int block) {
  return static_cast<std::size_t>(job.size) * block;
}

std::size_t own_block_start(const Job& job, int block) {
  return static_cast<std::size_t>(job.rank) * block;
}

std::vector<Region> only_if(bool condition, const std::vector<Region>& regions) {
  return condition ? regions : std::vector<Region>{};
}

// Leaves out the sizes that have less than a float for each rank.
template <Case (*make_case)(const Job&, int block)>
std::vector<Case> divided_among_ranks(const Job& job) {
  std::vector<Case> cases;
  for (const std::size_t bytes : job.sizes) {
    if (const int block = static_cast<int>(bytes / sizeof(float) / job.size); block > 0) {
      Case& test = cases.emplace_back(make_case(job, block));
      test.bytes = bytes_of(all_blocks(job, block));
      test.bus_factor = share_of_others(job);
    }
  }
  return cases;
}

std::vector<Case> barrier(const Job& /*job*/) {
  return {{.round = [] { MPI_Barrier(MPI_COMM_WORLD); }}};
}

Case bcast(const Job& job, int count) {
  const Region data = data_of(root, job.source, count);
  return {
      .bytes = bytes_of(count),
      .inputs = only_if(job.rank == root, {data}),
      .outputs = only_if(job.rank != root, {data}),
      .round = [&job, count] { MPI_Bcast(job.source, count, MPI_FLOAT, root, MPI_COMM_WORLD); }};
}

Case reduce(const Job& job, int count) {
  return {.bytes = bytes_of(count),
          .inputs = {data_of(job.rank, job.source, count)},
          .outputs = only_if(job.rank == root, {sum_over(job, job.result, count)}),
          .round = [&job, count] {
            MPI_Reduce(job.source, job.result, count, MPI_FLOAT, MPI_SUM, root, MPI_COMM_WORLD);
          }};
}

Case allreduce(const Job& job, int count) {
  return {.bytes = bytes_of(count),
          .bus_factor = 2 * share_of_others(job),
          .inputs = {data_of(job.rank, job.source, count)},
          .outputs = {sum_over(job, job.result, count)},
          .round = [&job, count] {
            MPI_Allreduce(job.source, job.result, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
          }};
}

Case gather(const Job& job, int block) {
  return {.inputs = {data_of(job.rank, job.source, block)},
          .outputs = only_if(job.rank == root, block_from_each(job, block, 0)),
          .round = [&job, block] {
            MPI_Gather(job.source, block, MPI_FLOAT, job.result, block, MPI_FLOAT, root,
                       MPI_COMM_WORLD);
          }};
}

Case scatter(const Job& job, int block) {
  return {.inputs = only_if(job.rank == root, {data_of(root, job.source, all_blocks(job, block))}),
          .outputs = {data_of(root, job.result, block, own_block_start(job, block))},
          .round = [&job, block] {
            MPI_Scatter(job.source, block, MPI_FLOAT, job.result, block, MPI_FLOAT, root,
                        MPI_COMM_WORLD);
          }};
}

Case allgather(const Job& job, int block) {
  return {.inputs = {data_of(job.rank, job.source, block)},
          .outputs = block_from_each(job, block, 0),
          .round = [&job, block] {
            MPI_Allgather(job.source, block, MPI_FLOAT, job.result, block, MPI_FLOAT,
                          MPI_COMM_WORLD);
          }};
}

Case alltoall(const Job& job, int block) {
  return {.inputs = {data_of(job.rank, job.source, all_blocks(job, block))},
          .outputs = block_from_each(job, block, own_block_start(job, block)),
          .round = [&job, block] {
            MPI_Alltoall(job.source, block, MPI_FLOAT, job.result, block, MPI_FLOAT,
                         MPI_COMM_WORLD);
          }};
}

Case reduce_scatter_block(const Job& job, int block) {
  return {.inputs = {data_of(job.rank, job.source, all_blocks(job, block))},
          .outputs = {sum_over(job, job.result, block, own_block_start(job, block))},
          .round = [&job, block] {
            MPI_Reduce_scatter_block(job.source, job.result, block, MPI_FLOAT, MPI_SUM,
                                     MPI_COMM_WORLD);
          }};
}

constexpr std::array all_collectives{
    Benchmark{"barrier", "MPI_Barrier", barrier},
    Benchmark{"bcast", "MPI_Bcast from rank 0", at_each_size<bcast>},
    Benchmark{"reduce", "MPI_Reduce, a sum of floats, to rank 0", at_each_size<reduce>},
    Benchmark{"allreduce", "MPI_Allreduce, a sum of floats", at_each_size<allreduce>},
    Benchmark{"gather", "MPI_Gather to rank 0", divided_among_ranks<gather>},
    Benchmark{"scatter", "MPI_Scatter from rank 0", divided_among_ranks<scatter>},
    Benchmark{"allgather", "MPI_Allgather", divided_among_ranks<allgather>},
    Benchmark{"alltoall", "MPI_Alltoall", divided_among_ranks<alltoall>},
    Benchmark{"reduce_scatter_block", "MPI_Reduce_scatter_block, a sum of floats",
              divided_among_ranks<reduce_scatter_block>},
};

}  // namespace

std::span<const Benchmark> collective_benchmarks() {
  return all_collectives;
}

}  // namespace weft::bench
