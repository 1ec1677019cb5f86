#include "coll/mapped/algorithms.hpp"

#include <array>

#include "coll/blocks.hpp"
#include "coll/mapped/agreement.hpp"
#include "datatype/reducer.hpp"

namespace weft::coll {
namespace {

struct Range {
  std::size_t offset;
  std::size_t bytes;
};

// The part of a reduction that these ranks are responsible for.
Range share_of(const Workbench& bench, Rank first, int count) {
  const Job& job = bench.job();
  const Blocks shares = Blocks::shares(job.bytes, bench.ranks(), job.reducer->unit_bytes());
  return {shares.start(first), shares.bytes(first, count)};
}

Range block_of(const Workbench& bench, Rank rank) {
  const Blocks blocks = Blocks::of_ranks(bench.job(), bench.ranks());
  return {blocks.start(rank), blocks.bytes(rank)};
}

// For the collectives in which each rank's task is its own block.
template <void (*task)(Workbench&, Rank)>
void one_by_one(Workbench& bench, Rank first, int count) {
  for (Rank rank = first; rank < first + count; ++rank) {
    task(bench, rank);
  }
}

// The root has no share, so that its links carry the data only once between them.
void spread_share(Workbench& bench, Rank first, int count) {
  const Rank root = bench.job().root;
  const auto others_before = [root](Rank rank) { return rank > root ? rank - 1 : rank; };
  const Blocks shares = Blocks::shares(bench.job().bytes, bench.ranks() - 1, 1);
  const std::size_t offset = shares.start(others_before(first));
  const std::size_t bytes = shares.start(others_before(first + count)) - offset;

  std::array<std::byte*, Reducer::operand_limit> outputs{};
  for (Rank rank = 0; rank < bench.ranks(); ++rank) {
    if (rank != root) {
      outputs[others_before(rank)] = bench.output(rank, offset, bytes).data();
    }
  }
  bench.spread(std::span{outputs}.first(bench.ranks() - 1), bench.input(root, offset, bytes));
}

void collect_block(Workbench& bench, Rank to, Rank from) {
  const auto [offset, bytes] = block_of(bench, from);
  if (to != from || !bench.in_place(to)) {
    bench.copy(bench.output(to, offset, bytes), bench.input(from, 0, bytes));
  }
}

void give_block_to_root(Workbench& bench, Rank rank) {
  collect_block(bench, bench.job().root, rank);
}

void take_block_from_root(Workbench& bench, Rank rank) {
  const auto [offset, bytes] = block_of(bench, rank);
  if (rank != bench.job().root || bench.has_output(rank)) {
    bench.copy(bench.output(rank, 0, bytes), bench.input(bench.job().root, offset, bytes));
  }
}

// Each rank starts with its own block, so that they do not all read the same peer first.
void collect_all_blocks(Workbench& bench, Rank rank) {
  for (int step = 0; step < bench.ranks(); ++step) {
    collect_block(bench, rank, (rank + step) % bench.ranks());
  }
}

void take_block_from_each(Workbench& bench, Rank rank) {
  const std::size_t bytes = bench.job().bytes;
  for (int step = 0; step < bench.ranks(); ++step) {
    const Rank from = (rank + step) % bench.ranks();
    bench.copy(bench.output(rank, from * bytes, bytes), bench.input(from, rank * bytes, bytes));
  }
}

void reduce_share_to_root(Workbench& bench, Rank first, int count) {
  const auto [offset, bytes] = share_of(bench, first, count);
  bench.reduce(offset, bytes, std::array{bench.output(bench.job().root, offset, bytes).data()});
}

void reduce_share_to_all(Workbench& bench, Rank first, int count) {
  const auto [offset, bytes] = share_of(bench, first, count);
  std::array<std::byte*, Reducer::operand_limit> results{};
  for (Rank rank = 0; rank < bench.ranks(); ++rank) {
    results[rank] = bench.output(rank, offset, bytes).data();
  }
  bench.reduce(offset, bytes, std::span{results}.first(bench.ranks()));
}

void reduce_own_block(Workbench& bench, Rank rank) {
  const auto [offset, bytes] = block_of(bench, rank);
  bench.reduce(offset, bytes, std::array{bench.output(rank, 0, bytes).data()});
}

}  // namespace

Task<bool> mapped_bcast(Call& call, const Job& job) {
  return run_mapped(call, job, spread_share);
}

Task<bool> mapped_gather(Call& call, const Job& job) {
  return run_mapped(call, job, one_by_one<give_block_to_root>);
}

Task<bool> mapped_scatter(Call& call, const Job& job) {
  return run_mapped(call, job, one_by_one<take_block_from_root>);
}

Task<bool> mapped_allgather(Call& call, const Job& job) {
  return run_mapped(call, job, one_by_one<collect_all_blocks>);
}

// In place, one rank's task would overwrite what another's has yet to read.
Task<bool> mapped_alltoall(Call& call, const Job& job) {
  return run_mapped(call, job, one_by_one<take_block_from_each>, !job.in_place);
}

Task<bool> mapped_reduce(Call& call, const Job& job) {
  return run_mapped(call, job, reduce_share_to_root);
}

Task<bool> mapped_allreduce(Call& call, const Job& job) {
  return run_mapped(call, job, reduce_share_to_all);
}

// So it would here.
Task<bool> mapped_reduce_scatter(Call& call, const Job& job) {
  return run_mapped(call, job, one_by_one<reduce_own_block>, !job.in_place,
                    Kernels::one_for_each_rank);
}

}  // namespace weft::coll
