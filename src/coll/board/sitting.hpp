// One collective call's use of its team's board: the steps of a round, and the verbs of a move.
//
// Like the verbs of Call, these do not throw. A rank that has failed goes on through the rounds and
// says so in its posts, which fails those that read them. A rank whose buffers do not suit says so
// in its first post, so agreeing to decline takes no round of its own. Ranks whose counts differ
// would play different rounds, so a bcast follows its root, and any other call ends after one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include "base/bytes.hpp"
#include "base/immovable.hpp"
#include "coll/board/board.hpp"
#include "coll/board/script.hpp"
#include "coll/call.hpp"
#include "coll/job.hpp"
#include "coll/staging.hpp"

namespace weft::coll {

// What a rank should do with its buffers for a script, whose moves know only plain host memory.
Placement placement_for(const Call& call, const Job& job, const Script& script);

class Sitting : base::Immovable {
 public:
  // The same stretch of every rank's post, from `offset` on, is folded into `result`.
  struct Fold {
    base::MutableBytes result;
    std::size_t offset = 0;
    const std::byte* own_operand = nullptr;  // Null if it is in this rank's post.
  };

  Sitting(Call& call, Board& board, const Job& job, const Script& script);

  // False if a slot is too small for one element.
  bool can_begin() const { return piece_bytes_ != 0 || job_.bytes == 0; }

  // The steps of a round, in order. Poll the two that ask; take() is false if the call is declined.
  void begin(const Move& move);
  bool may_give() { return !posts() || board_.may_post(largest_post_); }
  void give();
  void post();
  bool may_take();
  bool take();

  // A user's operator must not run under the lock, so give() and take() leave its fold to this.
  Step finish_fold();

  // Whether the remaining moves are to be left out.
  bool has_ended_early() const { return has_ended_early_; }

  // Ends a piece, and returns whether there is another.
  bool next_piece();

  // The rest are for moves.
  Call& call() const { return call_; }
  const Job& job() const { return job_; }
  Rank rank() const { return rank_; }
  int size() const { return size_; }

  // Each rank starts with a different one, so that all do not read the same cache at once.
  template <class Function>
  void for_each_other(Function function) const {
    for (Rank other = rank_ + 1; other < rank_ + size_; ++other) {
      function(other < size_ ? other : other - size_);
    }
  }

  // The present piece of a buffer, or of one of its blocks.
  std::size_t piece_bytes() const { return piece_bytes_; }
  base::Bytes input(Rank block = 0) const { return piece_of(job_.input, block); }
  base::MutableBytes output(Rank block = 0) const { return piece_of(job_.output, block); }

  // Sets the size of this round's post, and returns its memory.
  base::MutableBytes slot(std::size_t bytes) { return slot_ = board_.own_slot(bytes); }
  base::Bytes own_post() const { return slot_; }

  // From the last round that was awaited. It may be shorter than expected, as a message may. A
  // longer one matters only to a rank that has an output.
  base::Bytes read(Rank rank) {
    const Post post = board_.read(heard_, rank);
    if (post.mark == Mark::failed || (post.job_bytes > job_.bytes && job_.output.bytes != 0))
        [[unlikely]] {
      refuse(post, rank);
    }
    return post.data;
  }

  // Fills the front of `to`. Does nothing if the data is already there.
  void copy(base::MutableBytes to, base::Bytes from) {
    if (from.size() > to.size()) [[unlikely]] {
      refuse_copy(to, from);
    } else if (is_sound() && to.data() != from.data()) {
      base::copy_bytes(to.data(), from);
    }
  }

  void fold(const Fold& fold);

  // Has every rank give up at this rank's next post. Only a script of addresses may.
  void decline() { is_unsuitable_ = true; }

  // Whether the buffers may be touched.
  bool is_sound() const { return !is_unsuitable_ && !call_.failed(); }

 private:
  // It is cut short where a buffer is, which happens to those that a rank does not use.
  base::MutableBytes piece_of(const Buffer& buffer, Rank block) const {
    const std::size_t start = std::min(block * job_.bytes + offset_, buffer.bytes);
    return {buffer.address + start, std::min(piece_bytes_, buffer.bytes - start)};
  }

  bool gives() const { return move_->flow != Move::Flow::root_to_outputs || rank_ == job_.root; }
  bool takes() const { return move_->flow == Move::Flow::all_to_all || job_.output.bytes != 0; }
  bool posts() const { return gives() || is_roll_call_; }

  void follow_root(const Post& post);
  bool refuse_other_sizes();
  bool is_declined() const;
  const std::byte* operand(const Fold& fold, Rank rank);
  Task<> fold_by_user(Fold fold);
  void refuse(const Post& post, Rank rank);
  void refuse_copy(base::MutableBytes to, base::Bytes from);

  Call& call_;
  Board& board_;
  const Job& job_;
  Rank rank_;
  int size_;

  std::size_t total_bytes_;
  std::size_t offset_ = 0;
  std::size_t piece_bytes_;
  std::size_t largest_post_ = 0;

  const Move* move_ = nullptr;
  Round round_;
  Round heard_;
  base::MutableBytes slot_;
  std::optional<Fold> users_fold_;

  bool is_unsuitable_;
  bool posts_addresses_;
  bool may_be_declined_;
  bool is_roll_call_ = false;  // All post and all wait in this round, whatever its flow.
  bool has_several_moves_;
  bool is_first_round_ = true;
  bool has_ended_early_ = false;
};

}  // namespace weft::coll
