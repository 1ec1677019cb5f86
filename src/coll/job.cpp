#include "coll/job.hpp"

#include <variant>

#include "coll/board/play.hpp"
#include "coll/board/sitting.hpp"
#include "coll/selection.hpp"
#include "coll/size_check.hpp"
#include "coll/staging.hpp"
#include "pml/progress.hpp"

namespace weft::coll {
namespace {

bool needs_an_algorithm(const Call& call, const Job& job) {
  return call.size() > 1 && (job.bytes != 0 || job.collective == Collective::barrier);
}

Placement placement_in(const Row& row, const Call& call, const Job& job) {
  const auto* choose = std::get_if<ChooseScript>(&row.algorithm);
  return choose != nullptr ? placement_for(call, job, (*choose)(job, call.size())) : row.placement;
}

// Tries `first`, and then the other candidates until one does not decline.
Task<> run_rows(Call& call, const Job& job, const Row& first, Candidates& candidates,
                SizeCheck::Scope& size_check) {
  for (const Row* row = &first;; row = &candidates.next()) {
    size_check.note_attempt(*row);
    const StagedJob staged{call, job, placement_in(*row, call, job)};
    co_await call.copy(staged.job().input, job.input);
    bool done = true;
    if (const auto* algorithm = std::get_if<Algorithm>(&row->algorithm)) {
      if (is_rooted(job.collective) && !sends_whole_blocks(*row)) {
        call.require_exact_sizes();
      }
      co_await (*algorithm)(call, staged.job());
    } else if (const auto* attempt = std::get_if<Attempt>(&row->algorithm)) {
      done = co_await (*attempt)(call, staged.job());
    } else {
      const Script script = std::get<ChooseScript>(row->algorithm)(job, call.size());
      done = co_await play(call, staged.job(), script);
    }
    if (done) {
      co_await call.copy(job.output, staged.job().output);
      co_return;
    }
  }
}

}  // namespace

Task<> run(Call call, Job job) {
  SizeCheck::Scope size_check{call, job};
  if (needs_an_algorithm(call, job)) {
    Candidates candidates{call, job};
    co_await run_rows(call, job, candidates.next(), candidates, size_check);
  } else if (call.size() == 1 && job.output.bytes != 0) {
    co_await call.copy(job.output, job.input);
  }
  call.throw_if_failed();
}

void run_to_end(Call& call, const Job& job, pml::Progress& progress) {
  if (!needs_an_algorithm(call, job)) {
    progress.run(run(call, job));
    return;
  }
  SizeCheck::Scope size_check{call, job};
  for (Candidates candidates{call, job};;) {
    const Row& row = candidates.next();
    const auto* choose = std::get_if<ChooseScript>(&row.algorithm);
    if (choose == nullptr || !can_play_at_once(call, job)) {
      progress.run(run_rows(call, job, row, candidates, size_check));
      break;
    }
    size_check.note_attempt(row);
    if (play_at_once(call, job, (*choose)(job, call.size()), progress)) {
      break;
    }
  }
  call.throw_if_failed();
}

}  // namespace weft::coll
