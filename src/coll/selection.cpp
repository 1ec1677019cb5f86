// The table of algorithms. The thresholds come from each algorithm's count of steps and bytes;
// compare rows with weft-bench under WEFT_COLL_ALGORITHMS to tune them.
#include "coll/selection.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/bytes.hpp"
#include "coll/board/algorithms.hpp"
#include "coll/board/board.hpp"
#include "coll/levels/algorithms.hpp"
#include "coll/levels/levels.hpp"
#include "coll/mapped/algorithms.hpp"
#include "coll/message/algorithms.hpp"
#include "datatype/reducer.hpp"

namespace weft::coll {
namespace {

using base::kibibyte;

constexpr bool always(const Facts& /*facts*/) {
  return true;
}

constexpr bool commutative(const Facts& facts) {
  return facts.commutative;
}

constexpr bool power_of_two(const Facts& facts) {
  return std::has_single_bit(static_cast<unsigned>(facts.ranks));
}

template <std::size_t limit>
constexpr bool up_to(const Facts& facts) {
  return facts.bytes <= limit;
}

// Few enough that one message to each beats forwarding.
constexpr bool few_ranks(const Facts& facts) {
  return facts.ranks <= (facts.on_one_node ? 16 : 4);
}

// Forwarding small blocks in log n steps beats sending each in a message of its own.
template <std::size_t limit>
constexpr bool many_blocks_up_to(const Facts& facts) {
  return facts.ranks > 4 && facts.bytes <= limit;
}

constexpr bool not_worth_a_tree(const Facts& facts) {
  return few_ranks(facts) || facts.bytes > 8 * kibibyte;
}

// A ring's 2(n - 1) steps cost little beside shares this large, and it needs no power of two.
constexpr bool suits_a_ring(const Facts& facts) {
  return !power_of_two(facts) && facts.bytes / facts.ranks >= 64 * kibibyte;
}

constexpr bool too_small_to_share(const Facts& facts) {
  return facts.bytes <= 32 * kibibyte || facts.bytes / facts.ranks < kibibyte;
}

// Within a node every rank copies a large message out of the root's memory by itself.
constexpr bool all_can_read_the_root(const Facts& facts) {
  return facts.ranks == 2 || (facts.on_one_node && few_ranks(facts) && !too_small_to_share(facts));
}

constexpr bool fills_a_pipeline(const Facts& facts) {
  return facts.bytes / pipeline_segment_bytes / facts.ranks >= 2;
}

constexpr bool fits_in_flight(const Facts& facts) {
  return few_ranks(facts) || facts.bytes <= 32 * kibibyte;
}

constexpr bool mappable(const Facts& facts) {
  return facts.can_map && std::cmp_less_equal(facts.ranks, Reducer::operand_limit);
}

// Finding out whether the buffers can be mapped takes an allgather, which host data pays for too
// unless the board has taken it.
constexpr bool too_large_to_stage(const Facts& facts) {
  return facts.bytes > facts.stage_limit;
}

constexpr bool too_many_to_stage(const Facts& facts) {
  return facts.bytes > 4 * facts.stage_limit / facts.ranks;
}

// It also makes every rank wait for the others, which a rooted collective otherwise need not.
constexpr bool worth_a_wait(const Facts& facts) {
  return facts.bytes / 16 > facts.stage_limit;
}

constexpr bool boardable(const Facts& facts) {
  return facts.may_have_board && facts.blocking && facts.on_one_node &&
         facts.ranks <= board_rank_limit;
}

// If the board has declined, the root most likely has device memory.
constexpr bool declined_or_worth_a_wait(const Facts& facts) {
  return worth_a_wait(facts) || (too_large_to_stage(facts) && boardable(facts) && facts.ranks > 2);
}

// The kernel copies once where the board copies twice, for the price of a system call for each
// peer. These three come from weft-bench bcast allreduce allgather alltoall --buffers host.
constexpr bool repays_a_system_call(const Facts& facts) {
  return facts.bytes >= 8 * kibibyte;
}

constexpr bool has_large_shares(const Facts& facts) {
  return facts.bytes >= 8 * kibibyte * facts.ranks;
}

// Ranks that read the same pages queue up in the kernel.
constexpr bool large_and_read_by_few(const Facts& facts) {
  return facts.ranks <= 4 && facts.bytes >= 8 * kibibyte * (facts.ranks - 1);
}

// A large block with one reader moves faster as a message, which is copied once and not twice.
constexpr bool small_or_read_by_many(const Facts& facts) {
  return facts.bytes <= 16 * kibibyte || facts.ranks > 2;
}

constexpr bool large_and_read_by_one(const Facts& facts) {
  return !small_or_read_by_many(facts);
}

// Only a few rounds are needed for a post that holds a block for every rank.
constexpr bool few_slots_in_all(const Facts& facts) {
  return facts.bytes <= 8 * kibibyte && facts.bytes * facts.ranks <= 128 * kibibyte;
}

constexpr bool has_two_lanes(const Facts& facts) {
  return facts.has_spare_tags;
}

// Enough segments to keep the trees busy, and too many ranks for the n - 1 steps of a ring or
// chain.
constexpr bool fills_two_trees(const Facts& facts) {
  return facts.ranks > 16 && facts.bytes >= 4 * tree_segment_bytes && !fills_a_pipeline(facts);
}

// Ranks beyond a power of two cost Rabenseifner's algorithm two more steps with all the data.
constexpr bool suits_two_trees(const Facts& facts) {
  return !power_of_two(facts) && fills_two_trees(facts);
}

// The same traffic as sending each block to its owner, but over one connection.
constexpr bool many_large_blocks(const Facts& facts) {
  return !few_ranks(facts) && facts.bytes >= 64 * kibibyte;
}

constexpr bool has_levels(const Facts& facts) {
  return facts.rails != 0;
}

constexpr bool has_equal_nodes(const Facts& facts) {
  return facts.nodes_are_equal;
}

constexpr bool reducible_by_level(const Facts& facts) {
  return has_levels(facts) && (facts.commutative || facts.nodes_keep_rank_order);
}

constexpr bool fits_one_rail(const Facts& facts) {
  return facts.rails == 1 || facts.bytes / facts.rails < 8 * kibibyte;
}

constexpr bool blocks_fill_the_rails(const Facts& facts) {
  return facts.bytes * facts.ranks / facts.rails >= 8 * kibibyte;
}

// Within a collective, the first row that is both possible and preferred runs.
namespace choices {
using enum Collective;
using enum Placement;

// clang-format off
constexpr auto table = std::to_array<Row>({
  // collective, name, algorithm, when it is possible, when it is preferred, placement
  {barrier, "board",         board_barrier,         boardable,  always},
  {barrier, "leaders",       leaders_barrier,       has_levels, always},
  {barrier, "dissemination", dissemination_barrier, always,     always},

  {bcast, "single_copy",       single_copy_bcast,       boardable,     large_and_read_by_one},
  {bcast, "board",             board_bcast,             boardable,     small_or_read_by_many},
  {bcast, "mapped",            mapped_bcast,            mappable,      declined_or_worth_a_wait, untouched},
  {bcast, "leaders",           leaders_bcast,           has_levels,    fits_one_rail},
  {bcast, "rails",             rails_bcast,             has_levels,    always},
  {bcast, "direct",            direct_bcast,            always,        all_can_read_the_root},
  {bcast, "double_tree",       double_tree_bcast,       has_two_lanes, fills_two_trees},
  {bcast, "binomial",          binomial_bcast,          always,        too_small_to_share},
  {bcast, "pipeline",          pipelined_bcast,         always,        fills_a_pipeline},
  {bcast, "scatter_allgather", scatter_allgather_bcast, always,        always},

  {gather, "board",    board_gather,    boardable, up_to<8 * kibibyte>},
  {gather, "mapped",   mapped_gather,   mappable,  worth_a_wait,        untouched},
  {gather, "direct",   direct_gather,   always,    not_worth_a_tree},
  {gather, "binomial", binomial_gather, always,    always},

  {scatter, "board",    board_scatter,    boardable, few_slots_in_all},
  {scatter, "mapped",   mapped_scatter,   mappable,  worth_a_wait,     untouched},
  {scatter, "direct",   direct_scatter,   always,    not_worth_a_tree},
  {scatter, "binomial", binomial_scatter, always,    always},

  {allgather, "single_copy",        single_copy_allgather,        boardable,    large_and_read_by_few},
  {allgather, "board",              board_gather,                 boardable,    small_or_read_by_many},
  {allgather, "mapped",             mapped_allgather,             mappable,     too_many_to_stage,               untouched},
  {allgather, "rails",              rails_allgather,              has_levels,   always},
  {allgather, "recursive_doubling", recursive_doubling_allgather, power_of_two, up_to<16 * kibibyte>},
  {allgather, "bruck",              bruck_allgather,              always,       many_blocks_up_to<4 * kibibyte>},
  {allgather, "direct",             direct_allgather,             always,       few_ranks},
  {allgather, "ring",               ring_allgather,               always,       always},

  {allgatherv, "mapped",             mapped_allgather,             mappable,     too_many_to_stage,               untouched},
  {allgatherv, "rails",              rails_allgather,              has_levels,   always},
  {allgatherv, "recursive_doubling", recursive_doubling_allgather, power_of_two, up_to<16 * kibibyte>},
  {allgatherv, "bruck",              bruck_allgather,              always,       many_blocks_up_to<4 * kibibyte>},
  {allgatherv, "direct",             direct_allgather,             always,       few_ranks},
  {allgatherv, "ring",               ring_allgather,               always,       always},

  {alltoall, "single_copy", single_copy_alltoall, boardable,       repays_a_system_call},
  {alltoall, "board",       board_alltoall,       boardable,       few_slots_in_all},
  {alltoall, "mapped",      mapped_alltoall,      mappable,        too_many_to_stage,      untouched},
  {alltoall, "rails",       rails_alltoall,       has_equal_nodes, up_to<2 * kibibyte>,    on_host},
  {alltoall, "bruck",       bruck_alltoall,       always,          many_blocks_up_to<256>, on_host},
  {alltoall, "direct",      direct_alltoall,      always,          fits_in_flight},
  {alltoall, "pairwise",    pairwise_alltoall,    always,          always},

  {reduce, "board",        board_reduce,        boardable,          always},
  {reduce, "mapped",       mapped_reduce,       mappable,           too_large_to_stage, untouched},
  {reduce, "leaders",      leaders_reduce,      reducible_by_level, fits_one_rail},
  {reduce, "rails",        rails_reduce,        reducible_by_level, always},
  {reduce, "binomial",     binomial_reduce,     always,             too_small_to_share},
  {reduce, "rabenseifner", rabenseifner_reduce, always,             always},

  {allreduce, "single_copy",        single_copy_allreduce,        boardable,          has_large_shares},
  {allreduce, "board",              board_reduce,                 boardable,          always},
  {allreduce, "mapped",             mapped_allreduce,             mappable,           too_large_to_stage,  untouched},
  {allreduce, "leaders",            leaders_allreduce,            reducible_by_level, fits_one_rail},
  {allreduce, "rails",              rails_allreduce,              reducible_by_level, always},
  {allreduce, "recursive_doubling", recursive_doubling_allreduce, always,             up_to<8 * kibibyte>},
  {allreduce, "ring",               ring_allreduce,               commutative,        suits_a_ring},
  {allreduce, "double_tree",        double_tree_allreduce,        has_two_lanes,      suits_two_trees},
  {allreduce, "rabenseifner",       rabenseifner_allreduce,       always,             always},

  {reduce_scatter_block, "board",     board_reduce_scatter_block,  boardable,          always},
  {reduce_scatter_block, "mapped",    mapped_reduce_scatter,       mappable,           too_many_to_stage,     untouched},
  {reduce_scatter_block, "rails",     rails_reduce_scatter,        reducible_by_level, blocks_fill_the_rails},
  {reduce_scatter_block, "ring",      ring_reduce_scatter,         commutative,        many_large_blocks},
  {reduce_scatter_block, "pairwise",  pairwise_reduce_scatter,     commutative,        not_worth_a_tree},
  {reduce_scatter_block, "allreduce", reduce_scatter_by_allreduce, always,             always},

  {reduce_scatter, "mapped",    mapped_reduce_scatter,       mappable,           too_many_to_stage,     untouched},
  {reduce_scatter, "rails",     rails_reduce_scatter,        reducible_by_level, blocks_fill_the_rails},
  {reduce_scatter, "ring",      ring_reduce_scatter,         commutative,        many_large_blocks},
  {reduce_scatter, "pairwise",  pairwise_reduce_scatter,     commutative,        not_worth_a_tree},
  {reduce_scatter, "allreduce", reduce_scatter_by_allreduce, always,             always},

  {scan,   "doubling", doubling_scan,   always, always},
  {exscan, "doubling", doubling_exscan, always, always},
});
// clang-format on
}  // namespace choices

using choices::table;

constexpr auto collective_names = std::to_array<std::string_view>(
    {"barrier", "bcast", "gather", "scatter", "allgather", "allgatherv", "alltoall", "reduce",
     "allreduce", "reduce_scatter_block", "reduce_scatter", "scan", "exscan"});
static_assert(collective_names.size() == static_cast<std::size_t>(Collective::count));

constexpr auto rows_by_collective = [] {
  std::array<std::span<const Row>, collective_names.size()> rows;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    rows[index] = std::ranges::equal_range(table, Collective(index), {}, &Row::collective);
  }
  return rows;
}();

constexpr bool ends_with_a_sure_row(std::span<const Row> rows) {
  return !rows.empty() && rows.back().possible == always && rows.back().preferred == always &&
         std::holds_alternative<Algorithm>(rows.back().algorithm);
}

// In these every rank waits for the others anyway. The board and the mapped family both fold in
// rank order, so the result does not depend on the hunch.
const Row* row_to_try_first(const Call& call, const Job& job, const Facts& facts) {
  using enum Collective;
  const bool all_wait = job.collective == allreduce || job.collective == allgather ||
                        job.collective == alltoall || job.collective == reduce_scatter_block;
  if (!all_wait || !mappable(facts) || !boardable(facts) ||
      !call.team().hunch(job.collective).is_due()) {
    return nullptr;
  }
  return &*std::ranges::find(rows_of(job.collective), "mapped", &Row::name);
}

static_assert(std::ranges::is_sorted(table, {}, &Row::collective));
static_assert(std::ranges::all_of(rows_by_collective, ends_with_a_sure_row));

}  // namespace

std::string_view name_of(Collective collective) {
  return collective_names[static_cast<std::size_t>(collective)];
}

std::span<const Row> rows_of(Collective collective) {
  return rows_by_collective[static_cast<std::size_t>(collective)];
}

bool sends_whole_blocks(const Row& row) {
  static constexpr std::array<decltype(Row::algorithm), 8> algorithms{
      direct_bcast,  binomial_bcast, leaders_bcast,  mapped_bcast,
      direct_gather, mapped_gather,  direct_scatter, mapped_scatter};
  return std::ranges::find(algorithms, row.algorithm) != algorithms.end();
}

Candidates::Candidates(const Call& call, const Job& job)
    : facts_{.ranks = call.size(),
             .bytes = job.bytes,
             .commutative = job.reducer == nullptr || job.reducer->commutative(),
             .blocking = call.form() == Form::blocking,
             .on_one_node = call.team().on_one_node(),
             .can_map = !call.is_agreement() && call.team().can_map(),
             .may_have_board = call.team().may_have_board(),
             .stage_limit = call.team().stage_limit(),
             .has_spare_tags = call.has_spare_tags()},
      forced_{call.team().resources().forced(job.collective)},
      row_{rows_of(job.collective).data()} {
  if (forced_ == nullptr) {
    forced_ = row_to_try_first(call, job, facts_);
  }
  if (facts_.on_one_node || !facts_.has_spare_tags) {
    return;
  }
  if (const Levels& levels = call.team().levels(); levels.nodes() < call.size()) {
    facts_.rails = levels.rails();
    facts_.nodes_are_equal = levels.nodes_are_equal();
    facts_.nodes_keep_rank_order = levels.keeps_rank_order();
  }
}

const Row& Candidates::next() {
  if (forced_ != nullptr && !std::exchange(tried_forced_, true) && forced_->possible(facts_)) {
    return *forced_;
  }
  while (row_ == forced_ || !row_->possible(facts_) || !row_->preferred(facts_)) {
    ++row_;
  }
  return *row_++;
}

}  // namespace weft::coll
