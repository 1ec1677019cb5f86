// An algorithm on the board is a script: a list of moves, each of which takes one round.
//
// A move never waits. It only says what a rank posts and what it does with the posts of others. So
// one text serves both a task and a call that has none (run_schedule.hpp).
#pragma once

#include <span>

#include "coll/args.hpp"

namespace weft::coll {

class BoardOperation;

struct Phase {
  // Who posts, and who waits for it.
  enum class Flow { root_to_outputs, all_to_outputs, all_to_all };

  using Action = void (*)(BoardOperation&);

  Flow flow;
  Action produce = nullptr;  // Fills this rank's slot.
  Action local = nullptr;  // Work that needs no other rank, and so is done while the posts travel.
  Action consume = nullptr;  // Reads the posts.
};

struct Schedule {
  // A job that is larger than a slot goes a piece at a time, each through all the moves.
  enum class SlotContents { one_chunk, chunk_per_rank, addresses };

  SlotContents contents;
  std::span<const Phase> phases;
};

using ChooseSchedule = Schedule (*)(const Args& args, int ranks);

}  // namespace weft::coll
