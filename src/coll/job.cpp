#include "coll/job.hpp"

#include <variant>

#include "coll/selection.hpp"
#include "coll/staging.hpp"

namespace weft::coll {

Task<> run(Call call, Job job) {
  if (call.size() == 1 && job.output.bytes != 0) {
    co_await call.copy(job.output, job.input);
  }
  bool done = call.size() == 1 || (job.bytes == 0 && job.collective != Collective::barrier);
  for (Candidates candidates{call, job}; !done;) {
    const Row& row = candidates.next();
    const StagedJob staged{call, job, row.placement};
    co_await call.copy(staged.job().input, job.input);
    if (const auto* algorithm = std::get_if<Algorithm>(&row.algorithm)) {
      co_await (*algorithm)(call, staged.job());
      done = true;
    } else {
      done = co_await std::get<Attempt>(row.algorithm)(call, staged.job());
    }
    if (done) {
      co_await call.copy(job.output, staged.job().output);
    }
  }
  call.throw_if_failed();
}

}  // namespace weft::coll
