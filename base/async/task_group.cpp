#include "base/async/task_group.hpp"

#include <utility>

namespace weft::base {

void TaskGroup::start(Task<> task) {
  scheduler_.detach(run(std::move(task)));
}

Task<> TaskGroup::make_room(std::size_t limit) {
  while (running_ >= limit) {
    one_ended_.reset();
    co_await one_ended_;
  }
}

Task<> TaskGroup::finish() {
  co_await make_room(1);
  outcome_.throw_if_failed();
}

Task<> TaskGroup::run(Task<> task) {
  ++running_;
  try {
    co_await task;
  } catch (...) {
    outcome_.set_error(current_error());
  }
  --running_;
  one_ended_.finish();
}

}  // namespace weft::base
