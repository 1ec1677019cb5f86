#include "coll/board/sitting.hpp"

#include <utility>

#include "base/cache_lines.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "datatype/reducer.hpp"

namespace weft::coll {
namespace {

// Larger host data with a layout goes by messages, which pack it a piece at a time.
constexpr std::size_t largest_packed_copy = 16 * base::mebibyte;

// Up to this size a root declines alone or not at all, and so need not wait for the others. Those
// with device memory take the data through the host: weft-bench bcast --buffers host -b 8K -e 2M.
constexpr std::size_t largest_up_to_the_root = 256 * base::kibibyte;

// A fold asks for this much of every operand at once: weft-bench allreduce --buffers host -e 8K.
constexpr std::size_t operand_bytes_read_ahead = 512;

std::size_t pieces_per_post(const Script& script, int ranks) {
  return script.posts == Script::Posts::a_piece_for_each_rank ? ranks : 1;
}

bool is_up_to_the_root(const Job& job, const Script& script) {
  return script.moves.front().flow == Move::Flow::root_to_outputs &&
         job.bytes <= largest_up_to_the_root;
}

}  // namespace

Placement placement_for(const Call& call, const Job& job, const Script& script) {
  if (script.posts == Script::Posts::addresses) {
    return Placement::untouched;
  }
  const bool has_no_say = job.bytes <= call.team().stage_limit() ||
                          (call.rank() != job.root && is_up_to_the_root(job, script));
  const bool is_on_host = job.input.device == nullptr && job.output.device == nullptr;
  const bool can_be_packed =
      job.reducer != nullptr || std::max(job.input.bytes, job.output.bytes) <= largest_packed_copy;
  return has_no_say || (is_on_host && can_be_packed) ? Placement::on_host : Placement::untouched;
}

Sitting::Sitting(Call& call, Board& board, const Job& job, const Script& script)
    : call_{call},
      board_{board},
      job_{job},
      rank_{call.rank()},
      size_{call.size()},
      total_bytes_{job.bytes},
      piece_bytes_{job.bytes},
      is_unsuitable_{!is_plain_host_memory(job)},
      posts_addresses_{script.posts == Script::Posts::addresses},
      may_be_declined_{posts_addresses_ || job.bytes > call.team().stage_limit()},
      has_several_moves_{script.moves.size() > 1} {
  is_roll_call_ = may_be_declined_ && !is_up_to_the_root(job, script);
  if (posts_addresses_) {
    return;
  }
  const std::size_t pieces = pieces_per_post(script, size_);
  if (job.bytes * pieces > board.slot_bytes()) {
    const std::size_t unit = job.reducer != nullptr ? job.reducer->unit_bytes() : 1;
    piece_bytes_ = board.slot_bytes() / pieces / unit * unit;
  }
  largest_post_ = piece_bytes_ * pieces;
}

void Sitting::begin(const Move& move) {
  move_ = &move;
  round_ = board_.begin_round(is_rooted(job_.collective) ? Lead::large : Lead::small);
  slot_ = {};
}

void Sitting::give() {
  if (gives() && move_->give != nullptr && !is_unsuitable_) {
    move_->give(*this);
  }
}

void Sitting::post() {
  if (posts()) {
    const Mark sound_or_not = is_unsuitable_ ? Mark::unsuitable : Mark::sound;
    board_.post(slot_.size(), job_.bytes, call_.failed() ? Mark::failed : sound_or_not,
                posts_addresses_);
  }
  if (move_->keep != nullptr && !is_unsuitable_) {
    move_->keep(*this);
  }
}

bool Sitting::may_take() {
  if (is_first_round_ && job_.collective == Collective::bcast && rank_ != job_.root) {
    if (!board_.await_post(job_.root)) {
      return false;
    }
    if (const Post post = board_.read(round_, job_.root); post.job_bytes != total_bytes_)
        [[unlikely]] {
      follow_root(post);
    }
  }
  if (is_roll_call_) {
    return board_.all_have_posted();
  }
  if (!takes()) {
    return true;
  }
  return move_->flow == Move::Flow::root_to_outputs ? board_.await_post(job_.root)
                                                    : board_.all_have_posted();
}

bool Sitting::take() {
  heard_ = round_;
  const bool declined = may_be_declined_ && is_declined();
  const bool goes_on = has_several_moves_ || piece_bytes_ < total_bytes_ ||
                       (declined && !is_rooted(job_.collective));
  if (std::exchange(is_first_round_, false) && goes_on && job_.collective != Collective::bcast) {
    has_ended_early_ = refuse_other_sizes();
  }
  if (has_ended_early_) {
    return true;
  }
  if (declined) {
    board_.finish_round();
    return false;
  }
  may_be_declined_ = posts_addresses_;
  is_roll_call_ = posts_addresses_;
  if (takes() && move_->take != nullptr && !is_unsuitable_) {
    move_->take(*this);
  }
  return true;
}

// Takes the rounds that the root takes. Two ranks that both post addresses already do.
[[gnu::cold]] void Sitting::follow_root(const Post& post) {
  const bool had_addresses = std::exchange(posts_addresses_, post.has_addresses);
  total_bytes_ = post.job_bytes;
  if (had_addresses && post.has_addresses) {
    piece_bytes_ = std::min(piece_bytes_, total_bytes_);
    return;
  }
  may_be_declined_ = post.job_bytes > call_.team().stage_limit();
  const bool root_awaits_all =
      post.has_addresses || (may_be_declined_ && post.job_bytes > largest_up_to_the_root);
  if (post.has_addresses || (root_awaits_all && !is_roll_call_)) {
    // The root waits for a post that this rank has not made, and SizeCheck ends that.
    refuse(post, job_.root);
    may_be_declined_ = false;
    has_ended_early_ = true;
    return;
  }
  is_roll_call_ = root_awaits_all;
  piece_bytes_ = std::min(total_bytes_, board_.slot_bytes());
  if (!is_roll_call_ && post.mark == Mark::unsuitable) {
    return;
  }
  if (call_.requires_exact_sizes() || (is_unsuitable_ && !is_roll_call_)) {
    refuse(post, job_.root);
  }
  if (had_addresses) {
    heard_ = round_;
    copy(output(), read(job_.root));
    has_ended_early_ = true;
  }
}

// Looks at the posts that this rank has waited for, and returns whether it has refused one.
bool Sitting::refuse_other_sizes() {
  const bool has_all = is_roll_call_ || (takes() && move_->flow != Move::Flow::root_to_outputs);
  for (Rank rank = 0; rank < size_; ++rank) {
    if (rank == rank_ || !(has_all || (takes() && rank == job_.root))) {
      continue;
    }
    if (const Post post = board_.read(round_, rank); post.job_bytes != job_.bytes) [[unlikely]] {
      refuse(post, rank);
      return true;
    }
  }
  return false;
}

bool Sitting::is_declined() const {
  const auto declines = [this](Rank rank) {
    return board_.read(round_, rank).mark == Mark::unsuitable;
  };
  if (!is_roll_call_) {
    return declines(job_.root);
  }
  bool any_declines = declines(rank_);
  for_each_other([&](Rank rank) { any_declines = any_declines || declines(rank); });
  return any_declines;
}

bool Sitting::next_piece() {
  board_.finish_round();
  if (has_ended_early_ || posts_addresses_) {
    return false;
  }
  offset_ += piece_bytes_;
  piece_bytes_ = std::min(piece_bytes_, total_bytes_ - offset_);
  return piece_bytes_ != 0;
}

void Sitting::fold(const Fold& fold) {
  if (job_.reducer->is_user()) {
    users_fold_ = fold;
    return;
  }
  if (size_ > 2 && piece_bytes_ > base::line_bytes) {
    const std::size_t bytes = std::min(fold.result.size(), operand_bytes_read_ahead);
    for_each_other([&](Rank rank) { base::prefetch_to_read({operand(fold, rank), bytes}); });
  }
  const std::byte* so_far = operand(fold, 0);
  for (Rank rank = 1; rank < size_; ++rank) {
    const std::byte* next = operand(fold, rank);
    if (is_sound()) {
      job_.reducer->apply_on_host(fold.result.data(), so_far, next, fold.result.size());
    }
    so_far = fold.result.data();
  }
}

Step Sitting::finish_fold() {
  const std::optional<Fold> fold = std::exchange(users_fold_, std::nullopt);
  return fold ? call_.attempt(fold_by_user(*fold)) : Step{};
}

Task<> Sitting::fold_by_user(Fold fold) {
  const Buffer result = Buffer::on_host(fold.result);
  Buffer so_far = Buffer::on_host({operand(fold, 0), result.bytes});
  for (Rank rank = 1; rank < size_; ++rank) {
    const Buffer next = Buffer::on_host({operand(fold, rank), result.bytes});
    co_await call_.reduce(*job_.reducer, result, so_far, next);
    so_far = result;
  }
}

// Unlike other posts, an operand must have the size that this rank expects.
const std::byte* Sitting::operand(const Fold& fold, Rank rank) {
  if (rank == rank_ && fold.own_operand != nullptr) {
    return fold.own_operand;
  }
  const Post post = board_.read(heard_, rank);
  if (post.mark == Mark::failed || post.job_bytes != job_.bytes) [[unlikely]] {
    refuse(post, rank);
    return post.data.data();
  }
  return post.data.data() + fold.offset;
}

[[gnu::cold]] void Sitting::refuse(const Post& post, Rank rank) {
  if (post.mark == Mark::failed) {
    call_.record(
        {MPI_ERR_OTHER, base::format("the collective failed on rank {}, or before it", rank)});
    return;
  }
  call_.record({post.job_bytes > job_.bytes ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
                base::format("rank {} gave {} bytes where this rank expects {}; counts and "
                             "datatypes must match on all ranks",
                             rank, post.job_bytes, job_.bytes)});
}

[[gnu::cold]] void Sitting::refuse_copy(base::MutableBytes to, base::Bytes from) {
  call_.record({MPI_ERR_TRUNCATE,
                base::format("{} bytes came where this rank has room for {}; counts and datatypes "
                             "must match on all ranks",
                             from.size(), to.size())});
}

}  // namespace weft::coll
