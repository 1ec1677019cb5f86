// Data that is larger than a slot goes a piece at a time. Each *_piece function moves one.
#include "coll/board/algorithms.hpp"

#include <algorithm>
#include <memory>

#include "coll/blocks.hpp"
#include "coll/board/pool.hpp"
#include "coll/board/sitting.hpp"
#include "datatype/reducer.hpp"
#include "profile/counters.hpp"

namespace weft::coll {
namespace {

// Up to this many bytes from all the others, a rank folds them sooner than a second round is over.
constexpr std::size_t fold_alone_limit = 8 * base::kibibyte;

// The same stretch of every rank's block.
struct Piece {
  std::size_t offset;
  std::size_t bytes;

  // It is cut short where a buffer is, which happens to those that a rank does not use.
  Buffer of(const Buffer& buffer, std::size_t block_start = 0) const {
    const std::size_t start = std::min(block_start + offset, buffer.bytes);
    return buffer.slice(start, std::min(bytes, buffer.bytes - start));
  }
};

// A post that holds a piece for each rank is cut evenly.
Buffer part_for(Rank rank, const Buffer& post, int ranks) {
  const std::size_t bytes = post.bytes / ranks;
  return post.slice(rank * bytes, bytes);
}

Task<> post_piece_for_each(Call& call, Sitting& sitting, const Job& job, Piece piece) {
  co_await sitting.room();
  const Buffer slot = sitting.slot(piece.bytes * call.size());
  if (piece.bytes == job.bytes) {
    co_await call.copy(slot, job.input.slice(0, slot.bytes));
  } else {
    for (Rank rank = 0; rank < call.size(); ++rank) {
      co_await call.copy(part_for(rank, slot, call.size()), piece.of(job.input, rank * job.bytes));
    }
  }
  sitting.post(slot);
}

Task<> post(Call& call, Sitting& sitting, Buffer data) {
  co_await sitting.room();
  const Buffer slot = sitting.slot(data.bytes);
  co_await call.copy(slot, data);
  sitting.post(slot);
}

// Folds the same stretch of every rank's post, from `offset` on, into `result`.
Task<> fold(Call& call, Sitting& sitting, const Job& job, Round round, std::size_t offset,
            Buffer result) {
  const Piece stretch{offset, result.bytes};
  const Buffer first = stretch.of(sitting.read_exactly(round, 0));
  for (Rank rank = 1; rank < call.size(); ++rank) {
    const Buffer next = stretch.of(sitting.read_exactly(round, rank));
    const Buffer& so_far = rank == 1 ? first : result;
    co_await call.reduce(*job.reducer, result, so_far, next);
  }
}

Task<> barrier_piece(Call& /*call*/, Sitting& sitting, const Job& /*job*/, Piece /*piece*/) {
  sitting.begin_round();
  co_await sitting.room();
  sitting.post({});
  co_await sitting.all_posts();
}

Task<> bcast_piece(Call& call, Sitting& sitting, const Job& job, Piece piece) {
  const Round round = sitting.begin_round();
  if (call.rank() == job.root) {
    co_await post(call, sitting, piece.of(job.input));
  } else {
    co_await sitting.post_of(job.root);
    co_await call.copy(piece.of(job.output), sitting.read(round, job.root));
  }
}

Task<> scatter_piece(Call& call, Sitting& sitting, const Job& job, Piece piece) {
  const Round round = sitting.begin_round();
  if (call.rank() == job.root) {
    co_await post_piece_for_each(call, sitting, job, piece);
  }
  if (job.output.bytes != 0) {
    co_await sitting.post_of(job.root);
    const Buffer own = part_for(call.rank(), sitting.read(round, job.root), call.size());
    co_await call.copy(piece.of(job.output), own);
  }
}

Task<> gather_piece(Call& call, Sitting& sitting, const Job& job, Piece piece) {
  const Round round = sitting.begin_round();
  co_await post(call, sitting, piece.of(job.input));
  if (job.output.bytes != 0) {
    co_await sitting.all_posts();
    for (Rank rank = 0; rank < call.size(); ++rank) {
      co_await call.copy(piece.of(job.output, rank * job.bytes), sitting.read(round, rank));
    }
  }
}

Task<> alltoall_piece(Call& call, Sitting& sitting, const Job& job, Piece piece) {
  const Round round = sitting.begin_round();
  co_await post_piece_for_each(call, sitting, job, piece);
  co_await sitting.all_posts();
  for (Rank rank = 0; rank < call.size(); ++rank) {
    const Buffer own = part_for(call.rank(), sitting.read(round, rank), call.size());
    co_await call.copy(piece.of(job.output, rank * job.bytes), own);
  }
}

Task<> reduce_scatter_piece(Call& call, Sitting& sitting, const Job& job, Piece piece) {
  const Round round = sitting.begin_round();
  co_await post_piece_for_each(call, sitting, job, piece);
  co_await sitting.all_posts();
  co_await fold(call, sitting, job, round, call.rank() * piece.bytes, piece.of(job.output));
}

// Each rank folds a share of the inputs and posts that, in a second round.
Task<> fold_in_shares(Call& call, Sitting& sitting, const Job& job, Round inputs, Piece piece) {
  const Blocks shares = Blocks::shares(piece.bytes, call.size(), job.reducer->unit_bytes());
  co_await sitting.all_posts();
  const Round results = sitting.begin_round();
  co_await sitting.room();
  const Buffer own = sitting.slot(shares.bytes(call.rank()));
  co_await fold(call, sitting, job, inputs, shares.start(call.rank()), own);
  sitting.post(own);

  if (job.output.bytes != 0) {
    co_await sitting.all_posts();
    const Buffer output = piece.of(job.output);
    for (Rank rank = 0; rank < call.size(); ++rank) {
      co_await call.copy(shares.of(output, rank), sitting.read(results, rank));
    }
  }
}

Task<> reduce_piece(Call& call, Sitting& sitting, const Job& job, Piece piece) {
  const Round inputs = sitting.begin_round();
  co_await post(call, sitting, piece.of(job.input));
  if (call.size() > 2 && piece.bytes * (call.size() - 1) > fold_alone_limit) {
    co_await fold_in_shares(call, sitting, job, inputs, piece);
  } else if (job.output.bytes != 0) {
    co_await sitting.all_posts();
    co_await fold(call, sitting, job, inputs, 0, piece.of(job.output));
  }
}

// A rank posts a byte to say that it has device memory.
Task<bool> all_are_on_host(Call& call, Board& board, const Job& job) {
  const Round round = board.begin_round();
  co_await base::until_peers([&] { return board.may_post(); });
  const bool on_host = job.input.device == nullptr && job.output.device == nullptr;
  board.post(on_host ? 0 : 1, job.bytes, false);
  co_await base::until_peers([&] { return board.all_have_posted(); });

  bool all_on_host = true;
  for (Rank rank = 0; rank < call.size(); ++rank) {
    all_on_host = all_on_host && board.read(round, rank).data.empty();
  }
  board.finish_round();
  co_return all_on_host;
}

Task<> seek_board(const Call& call) {
  Team& team = call.team();
  team.set_board(nullptr);
  std::unique_ptr<Board> board = co_await team.resources().boards()->agree_on_board(call);
  team.set_board(std::move(board));
}

using MovePiece = Task<> (*)(Call&, Sitting&, const Job&, Piece);

// A slot must hold `pieces_per_post` of the pieces.
Task<bool> run_on_board(Call& call, const Job& job, MovePiece move_piece, int pieces_per_post) {
  if (!call.team().has_sought_board()) {
    co_await call.attempt(seek_board(call));
  }
  Board* board = call.team().board();
  if (board == nullptr) {
    co_return false;
  }
  const std::size_t unit = job.reducer != nullptr ? job.reducer->unit_bytes() : 1;
  const std::size_t largest_piece = board->slot_bytes() / pieces_per_post / unit * unit;
  if (largest_piece == 0) {
    co_return false;
  }
  // Smaller device data has been staged, or costs little to copy piece by piece.
  if (job.bytes > call.team().stage_limit()) {
    const bool on_host = co_await all_are_on_host(call, *board, job);
    if (!on_host) {
      co_return false;
    }
  }

  profile::Passage passage{profile::Path::board};
  passage.arrived(job.output.bytes);
  Sitting sitting{call, *board, job};
  std::size_t offset = 0;
  do {
    const Piece piece{offset, std::min(largest_piece, job.bytes - offset)};
    co_await move_piece(call, sitting, job, piece);
    board->finish_round();
    offset += piece.bytes;
  } while (offset < job.bytes);
  co_return true;
}

}  // namespace

Task<bool> board_barrier(Call& call, const Job& job) {
  return run_on_board(call, job, barrier_piece, 1);
}

Task<bool> board_bcast(Call& call, const Job& job) {
  return run_on_board(call, job, bcast_piece, 1);
}

// An input that is too long would otherwise be cut short without a word.
Task<bool> board_gather(Call& call, const Job& job) {
  if (job.input.bytes > job.bytes) {
    call.record({MPI_ERR_TRUNCATE,
                 base::format("this rank gives {} bytes to a block of {}; counts and datatypes "
                              "must match on all ranks",
                              job.input.bytes, job.bytes)});
  }
  return run_on_board(call, job, gather_piece, 1);
}

Task<bool> board_scatter(Call& call, const Job& job) {
  return run_on_board(call, job, scatter_piece, call.size());
}

Task<bool> board_alltoall(Call& call, const Job& job) {
  return run_on_board(call, job, alltoall_piece, call.size());
}

Task<bool> board_reduce(Call& call, const Job& job) {
  return run_on_board(call, job, reduce_piece, 1);
}

Task<bool> board_reduce_scatter_block(Call& call, const Job& job) {
  return run_on_board(call, job, reduce_scatter_piece, call.size());
}

}  // namespace weft::coll
