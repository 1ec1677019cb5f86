#include "coll/board/run_schedule.hpp"

#include <memory>
#include <utility>

#include "base/async/scheduler.hpp"
#include "coll/board/board_operation.hpp"
#include "coll/board/pool.hpp"
#include "datatype/op/reducer.hpp"
#include "diag/profile/counters.hpp"

namespace weft::coll {
namespace {

Task<> set_up_board(const Call& call) {
  Team& team = call.team();
  team.set_board(nullptr);
  std::unique_ptr<Board> board = co_await team.resources().boards()->agree_on_board(call);
  team.set_board(std::move(board));
}

}  // namespace

Task<bool> run_schedule(Call& call, const Args& args, Schedule schedule) {
  if (!call.team().has_tried_board_setup()) {
    co_await call.attempt(set_up_board(call));
  }
  if (call.team().board() == nullptr) {
    co_return false;
  }
  BoardOperation operation{call, *call.team().board(), args, schedule};
  if (!operation.can_begin()) {
    co_return false;
  }
  profile::TransferTimer transfer_timer{profile::Path::board};
  do {
    for (const Phase& phase : schedule.phases) {
      operation.begin(phase);
      co_await base::until_peers([&] { return operation.may_produce(); });
      operation.produce();
      co_await operation.finish_reduction();
      operation.publish();
      co_await base::until_peers([&] { return operation.may_consume(); });
      if (!operation.consume()) {
        co_return false;
      }
      co_await operation.finish_reduction();
      if (operation.has_ended_early()) {
        break;
      }
    }
  } while (operation.next_chunk());
  transfer_timer.arrived(args.output.bytes);
  co_return true;
}

bool can_run_schedule_inline(const Call& call, const Args& args) {
  return call.team().board() != nullptr && is_plain_host_memory(args) &&
         (args.reducer == nullptr || !args.reducer->is_user());
}

// A slot holds an element of any predefined type for every rank, so the operation can begin.
[[gnu::flatten]] bool run_schedule_inline(Call& call, const Args& args, const Schedule& schedule,
                                          pml::Progress& progress) {
  BoardOperation operation{call, *call.team().board(), args, schedule};
  profile::TransferTimer transfer_timer{profile::Path::board};
  do {
    for (const Phase& phase : schedule.phases) {
      operation.begin(phase);
      progress.wait_for_flag([&] { return operation.may_produce(); });
      operation.produce();
      operation.publish();
      progress.wait_for_flag([&] { return operation.may_consume(); });
      if (!operation.consume()) {
        return false;
      }
      if (operation.has_ended_early()) {
        break;
      }
    }
  } while (operation.next_chunk());
  transfer_timer.arrived(args.output.bytes);
  return true;
}

}  // namespace weft::coll
