// One collective call's use of its team's board, in verbs like those of Call.
//
// Like those, they do not throw. A rank that has failed goes on through the rounds and says so in
// its posts, which fails those that read them.
#pragma once

#include <cstddef>

#include "base/scheduler.hpp"
#include "coll/board/board.hpp"
#include "coll/call.hpp"
#include "coll/job.hpp"

namespace weft::coll {

class Sitting {
 public:
  Sitting(Call& call, Board& board, const Job& job) : call_{call}, board_{board}, job_{job} {}

  Round begin_round() { return board_.begin_round(); }

  // To post: await room, fill a slot, and post that.
  auto room() {
    return base::until_peers([&board = board_] { return board.may_post(); });
  }

  Buffer slot(std::size_t bytes) const { return Buffer::on_host(board_.own_slot(bytes)); }
  void post(const Buffer& slot) { board_.post(slot.bytes, job_.bytes, call_.failed()); }

  auto post_of(Rank rank) {
    return base::until_peers([&board = board_, rank] { return board.await_post(rank); });
  }

  auto all_posts() {
    return base::until_peers([&board = board_] { return board.all_have_posted(); });
  }

  // What a rank has posted. It may be shorter than this rank expects, as a message may.
  Buffer read(Round round, Rank rank) {
    const Post post = board_.read(round, rank);
    if (post.failed || post.job_bytes > job_.bytes) {
      refuse(post, rank);
    }
    return Buffer::on_host(post.data);
  }

  // The same for an operand, which must have the size that this rank expects.
  Buffer read_exactly(Round round, Rank rank) {
    const Post post = board_.read(round, rank);
    if (post.failed || post.job_bytes != job_.bytes) {
      refuse(post, rank);
    }
    return Buffer::on_host(post.data);
  }

 private:
  void refuse(const Post& post, Rank rank);

  Call& call_;
  Board& board_;
  const Job& job_;
};

}  // namespace weft::coll
