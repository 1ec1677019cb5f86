// An algorithm on the board is a script: a list of moves, each of which takes one round.
//
// A move never waits. It only says what a rank posts and what it does with the posts of others. So
// one text serves both a task and a call that has none (play.hpp).
#pragma once

#include <span>

#include "coll/job.hpp"

namespace weft::coll {

class Sitting;

struct Move {
  // Who posts, and who waits for it.
  enum class Flow { root_to_outputs, all_to_outputs, all_to_all };

  using Action = void (*)(Sitting&);

  Flow flow;
  Action give = nullptr;  // Fills this rank's slot.
  Action keep = nullptr;  // Work that needs no other rank, and so is done while the posts travel.
  Action take = nullptr;  // Reads the posts.
};

struct Script {
  // A job that is larger than a slot goes a piece at a time, each through all the moves.
  enum class Posts { a_piece, a_piece_for_each_rank, addresses };

  Posts posts;
  std::span<const Move> moves;
};

using ChooseScript = Script (*)(const Job& job, int ranks);

}  // namespace weft::coll
