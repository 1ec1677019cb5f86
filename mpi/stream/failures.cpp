#include "mpi/stream/failures.hpp"

#include <atomic>
#include <utility>

#include "base/async/scheduler.hpp"
#include "base/log.hpp"
#include "diag/hang/hang_classifier.hpp"
#include "mpi/init/process.hpp"
#include "mpi/object/status.hpp"
#include "mpi/stream/operation.hpp"
#include "runtime/engine.hpp"

namespace weft::stream {

Failures::Failures(std::shared_ptr<Staging> staging)
    : staging_{std::move(staging)}, mismatch_{staging_->pinned_block(sizeof *mismatch())} {
  *mismatch() = 0;
}

Failures::~Failures() {
  collect_mismatch();
  if (first_) {
    base::print_line(first_->what());
  }
}

base::Task<> Failures::await_end(Operation& operation) {
  const runtime::Engine& engine = operation.communicator->engine();
  const double patience = hang::allowance_for_busy_rank * engine.settings().hang_report_time;
  if (patience != 0 && !has_reported_stall_) {
    const base::Nanoseconds start = base::now();
    const auto seconds = [start] {
      return static_cast<double>(base::now() - start) / base::second;
    };
    co_await base::until_peers([&] { return operation.outcome.done() || seconds() >= patience; });
    if (!operation.outcome.done()) {
      has_reported_stall_ = true;
      base::notice("rank {}: a CUDA stream has waited {:g} s for {}: {}",
                   boot::index_of(engine.job().self()), patience, operation.call,
                   operation.describe(*operation.communicator).text);
    }
  }
  co_await operation.outcome.settled();
}

void Failures::conclude(const Operation& operation) {
  const base::Error* error = operation.outcome.error();
  mpi::write_status(operation.status, operation.outcome.status);
  if (operation.status != MPI_STATUS_IGNORE) {
    operation.status->MPI_ERROR = error != nullptr ? error->code() : MPI_SUCCESS;
  }
  if (error == nullptr || operation.is_awaited_on_host) {
    return;
  }
  if (operation.communicator->error_handler->ends_job()) {
    mpi::Process::instance().abort(error->code(),
                                   base::format("{}: {}", operation.call, error->what()));
  }
  if (!first_) {
    const std::string cause =
        base::format("an earlier {} failed: {}", operation.call, error->what());
    first_.emplace(base::Error{error->code(), cause}, operation.communicator.get());
    first_->freed = nullptr;  // The communicator owns this stream, which must not own it in turn.
  }
}

void Failures::throw_if_any() {
  collect_mismatch();
  if (const auto failure = std::exchange(first_, std::nullopt)) {
    throw mpi::RequestError{*failure};
  }
}

void Failures::collect_mismatch() {
  const std::atomic_ref word{*mismatch()};
  if (!first_ && word.load() != 0) {
    word.store(0);
    first_.emplace(base::Error{MPI_ERR_TRUNCATE,
                               "an earlier direct call received wrong data, because its sender "
                               "gave another size; with weft_direct_limit both must give the same"},
                   nullptr);
  }
}

}  // namespace weft::stream
