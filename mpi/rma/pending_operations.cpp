#include "mpi/rma/pending_operations.hpp"

namespace weft::rma {

void PendingOperations::start(base::Task<> operation, Request request) {
  if (request != nullptr) {
    scheduler_.start(track(std::move(operation), request), *request);
  } else {
    scheduler_.detach(track(std::move(operation), request));
  }
}

void PendingOperations::wait(pml::Progress& progress) const {
  progress.wait_until(
      [this, started = started_] { return empty() || running_.first()->number >= started; });
}

base::Task<> PendingOperations::track(base::Task<> operation, Request request) {
  Entry entry;
  entry.number = started_++;
  running_.push_back(entry);
  try {
    base::Task<> running = std::move(operation);
    co_await running;
  } catch (...) {
    if (request != nullptr) {
      throw;
    }
    record(base::current_error());
  }
}

}  // namespace weft::rma
