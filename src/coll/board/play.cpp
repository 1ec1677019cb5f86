#include "coll/board/play.hpp"

#include <memory>
#include <utility>

#include "base/scheduler.hpp"
#include "coll/board/pool.hpp"
#include "coll/board/sitting.hpp"
#include "datatype/reducer.hpp"
#include "profile/counters.hpp"

namespace weft::coll {
namespace {

Task<> seek_board(const Call& call) {
  Team& team = call.team();
  team.set_board(nullptr);
  std::unique_ptr<Board> board = co_await team.resources().boards()->agree_on_board(call);
  team.set_board(std::move(board));
}

}  // namespace

Task<bool> play(Call& call, const Job& job, Script script) {
  if (!call.team().has_sought_board()) {
    co_await call.attempt(seek_board(call));
  }
  if (call.team().board() == nullptr) {
    co_return false;
  }
  Sitting sitting{call, *call.team().board(), job, script};
  if (!sitting.can_begin()) {
    co_return false;
  }
  profile::Passage passage{profile::Path::board};
  do {
    for (const Move& move : script.moves) {
      sitting.begin(move);
      co_await base::until_peers([&] { return sitting.may_give(); });
      sitting.give();
      co_await sitting.finish_fold();
      sitting.post();
      co_await base::until_peers([&] { return sitting.may_take(); });
      if (!sitting.take()) {
        co_return false;
      }
      co_await sitting.finish_fold();
      if (sitting.has_ended_early()) {
        break;
      }
    }
  } while (sitting.next_piece());
  passage.arrived(job.output.bytes);
  co_return true;
}

bool can_play_at_once(const Call& call, const Job& job) {
  return call.team().board() != nullptr && is_plain_host_memory(job) &&
         (job.reducer == nullptr || !job.reducer->is_user());
}

// A slot holds an element of any predefined type for every rank, so the sitting can begin.
[[gnu::flatten]] bool play_at_once(Call& call, const Job& job, const Script& script,
                                   pml::Progress& progress) {
  Sitting sitting{call, *call.team().board(), job, script};
  do {
    for (const Move& move : script.moves) {
      sitting.begin(move);
      progress.wait_for_flag([&] { return sitting.may_give(); });
      sitting.give();
      sitting.post();
      progress.wait_for_flag([&] { return sitting.may_take(); });
      if (!sitting.take()) {
        return false;
      }
      if (sitting.has_ended_early()) {
        break;
      }
    }
  } while (sitting.next_piece());
  return true;
}

}  // namespace weft::coll
