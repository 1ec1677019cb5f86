// Waits for another job, which may take hours to arrive and may need this rank's core to do so.
#pragma once

#include <optional>
#include <utility>

#include "base/async/completion.hpp"
#include "base/async/task.hpp"
#include "base/os/message_socket.hpp"
#include "runtime/engine.hpp"

namespace weft::runtime {

// Each call makes progress, and then sleeps with the lock released, for a time that grows with the
// wait. No deadlock is proved while the returned callback exists.
base::WaitCallback backoff_wait(Engine& engine);

// Like Progress::run, but sleeps between polls.
template <class Result>
Result run_with_backoff(Engine& engine, base::Task<Result> task) {
  std::optional<Result> result;
  base::Completion completion;
  engine.scheduler().start(pml::Progress::store(std::move(task), result), completion);
  for (const base::WaitCallback on_wait = backoff_wait(engine); !completion.done();) {
    on_wait();
  }
  completion.throw_if_failed();
  return std::move(result).value();
}

}  // namespace weft::runtime
