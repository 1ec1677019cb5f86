#include "coll/board/algorithms.hpp"

#include <array>

#include "base/error.hpp"
#include "coll/blocks.hpp"
#include "coll/board/sitting.hpp"
#include "datatype/reducer.hpp"

namespace weft::coll {
namespace {

// Up to this many bytes from all the others, a rank folds them sooner than a second round is over:
// weft-bench allreduce --buffers host -e 64K.
constexpr std::size_t fold_alone_limit = 8 * base::kibibyte;

// A post of this size is sooner written whole than with a gap for the part that nobody else reads.
constexpr std::size_t largest_gapless_post = 512;

// A post that holds a piece for each rank is cut evenly.
template <class Span>
Span part_for(Rank rank, Span post, int ranks) {
  const std::size_t bytes = post.size() / ranks;
  return post.subspan(rank * bytes, bytes);
}

void give_piece(Sitting& sitting) {
  const base::Bytes piece = sitting.input();
  sitting.copy(sitting.slot(piece.size()), piece);
}

void give_pieces_except(Sitting& sitting, Rank absent) {
  const std::size_t bytes = sitting.piece_bytes();
  const base::MutableBytes slot = sitting.slot(bytes * sitting.size());
  if (bytes == sitting.job().bytes && slot.size() <= largest_gapless_post) {
    sitting.copy(slot, sitting.job().input.span().first(slot.size()));
    return;
  }
  for (Rank rank = 0; rank < sitting.size(); ++rank) {
    if (rank != absent) {
      sitting.copy(slot.subspan(rank * bytes, bytes), sitting.input(rank));
    }
  }
}

void give_piece_for_each(Sitting& sitting) {
  give_pieces_except(sitting, nobody);
}

void give_piece_for_each_other(Sitting& sitting) {
  give_pieces_except(sitting, sitting.rank());
}

// An input that is too long would otherwise be cut short without a word.
void give_block(Sitting& sitting) {
  if (const Job& job = sitting.job(); job.input.bytes > job.bytes) {
    sitting.call().record(
        {MPI_ERR_TRUNCATE, base::format("this rank gives {} bytes to a block of {}; counts and "
                                        "datatypes must match on all ranks",
                                        job.input.bytes, job.bytes)});
  }
  give_piece(sitting);
}

void keep_own_block(Sitting& sitting) {
  if (sitting.job().output.bytes != 0) {
    sitting.copy(sitting.output(sitting.rank()), sitting.input());
  }
}

void keep_own_part(Sitting& sitting) {
  sitting.copy(sitting.output(sitting.rank()), sitting.input(sitting.rank()));
}

void take_from_root(Sitting& sitting) {
  sitting.copy(sitting.output(), sitting.read(sitting.job().root));
}

void take_part_from_root(Sitting& sitting) {
  const base::Bytes post = sitting.read(sitting.job().root);
  sitting.copy(sitting.output(), part_for(sitting.rank(), post, sitting.size()));
}

void take_blocks(Sitting& sitting) {
  sitting.for_each_other(
      [&](Rank rank) { sitting.copy(sitting.output(rank), sitting.read(rank)); });
}

void take_parts(Sitting& sitting) {
  sitting.for_each_other([&](Rank rank) {
    sitting.copy(sitting.output(rank),
                 part_for(sitting.rank(), sitting.read(rank), sitting.size()));
  });
}

void take_fold(Sitting& sitting) {
  sitting.fold({.result = sitting.output()});
}

void take_fold_of_parts(Sitting& sitting) {
  sitting.fold({.result = sitting.output(), .offset = sitting.rank() * sitting.piece_bytes()});
}

Blocks shares_of_piece(const Sitting& sitting) {
  return Blocks::shares(sitting.piece_bytes(), sitting.size(), sitting.job().reducer->unit_bytes());
}

void give_shares_of_others(Sitting& sitting) {
  const Blocks shares = shares_of_piece(sitting);
  const base::Bytes piece = sitting.input();
  const base::MutableBytes slot = sitting.slot(piece.size());
  const std::size_t own_start = shares.start(sitting.rank());
  const std::size_t own_end = shares.start(sitting.rank() + 1);
  sitting.copy(slot, piece.first(own_start));
  sitting.copy(slot.subspan(own_end), piece.subspan(own_end));
}

void give_folded_share(Sitting& sitting) {
  const Blocks shares = shares_of_piece(sitting);
  const std::size_t start = shares.start(sitting.rank());
  sitting.fold({.result = sitting.slot(shares.bytes(sitting.rank())),
                .offset = start,
                .own_operand = sitting.input().data() + start});
}

void keep_folded_share(Sitting& sitting) {
  if (sitting.job().output.bytes != 0) {
    const std::size_t start = shares_of_piece(sitting).start(sitting.rank());
    sitting.copy(sitting.output().subspan(start), sitting.own_post());
  }
}

void take_folded_shares(Sitting& sitting) {
  const Blocks shares = shares_of_piece(sitting);
  sitting.for_each_other([&](Rank rank) {
    sitting.copy(sitting.output().subspan(shares.start(rank)), sitting.read(rank));
  });
}

namespace moves {
using enum Move::Flow;

// clang-format off
//                                       flow             give                       keep               take
constexpr std::array barrier       {Move{all_to_all}};
constexpr std::array bcast         {Move{root_to_outputs, give_piece,                nullptr,           take_from_root}};
constexpr std::array scatter       {Move{root_to_outputs, give_piece_for_each,       nullptr,           take_part_from_root}};
constexpr std::array gather        {Move{all_to_outputs,  give_block,                keep_own_block,    take_blocks}};
constexpr std::array alltoall      {Move{all_to_all,      give_piece_for_each_other, keep_own_part,     take_parts}};
constexpr std::array reduce_scatter{Move{all_to_all,      give_piece_for_each,       nullptr,           take_fold_of_parts}};
constexpr std::array fold_alone    {Move{all_to_outputs,  give_piece,                nullptr,           take_fold}};
constexpr std::array fold_in_shares{Move{all_to_all,      give_shares_of_others},
                                    Move{all_to_outputs,  give_folded_share,         keep_folded_share, take_folded_shares}};
// clang-format on
}  // namespace moves

}  // namespace

Script board_barrier(const Job& /*job*/, int /*ranks*/) {
  return {Script::Posts::a_piece, moves::barrier};
}

Script board_bcast(const Job& /*job*/, int /*ranks*/) {
  return {Script::Posts::a_piece, moves::bcast};
}

Script board_gather(const Job& /*job*/, int /*ranks*/) {
  return {Script::Posts::a_piece, moves::gather};
}

Script board_scatter(const Job& /*job*/, int /*ranks*/) {
  return {Script::Posts::a_piece_for_each_rank, moves::scatter};
}

Script board_alltoall(const Job& /*job*/, int /*ranks*/) {
  return {Script::Posts::a_piece_for_each_rank, moves::alltoall};
}

Script board_reduce(const Job& job, int ranks) {
  if (ranks > 2 && job.bytes * (ranks - 1) > fold_alone_limit) {
    return {Script::Posts::a_piece, moves::fold_in_shares};
  }
  return {Script::Posts::a_piece, moves::fold_alone};
}

Script board_reduce_scatter_block(const Job& /*job*/, int /*ranks*/) {
  return {Script::Posts::a_piece_for_each_rank, moves::reduce_scatter};
}

}  // namespace weft::coll
