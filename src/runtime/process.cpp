#include "runtime/process.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/log.hpp"
#include "base/process_settings.hpp"
#include "boot/job.hpp"
#include "datatype/kernels.hpp"
#include "runtime/engine.hpp"
#include "runtime/profiler.hpp"

namespace weft::runtime {

Process& Process::instance() {
  static auto* const process = new Process;
  return *process;
}

Engine& Process::join_for_session() {
  Engine& engine = join(true);
  if (!std::exchange(stays_connected_, true)) {
    std::atexit([] {
      // An exit handler that runs after this one may yet end the engine.
      instance().stays_connected_ = false;
      instance().disconnect();
    });
  }
  return engine;
}

Engine& Process::join(bool threads) {
  if (!engine_) {
    start_engine(threads);
  } else if (threads) {
    const pml::Progress::Call call{engine_->progress()};
    engine_->scheduler().lock().enable();
    engine_->progress().lookout().add(hang::threads);
  }
  ++users_;
  return *engine_;
}

void Process::start_engine(bool threads) {
  const base::Settings settings = base::ProcessSettings::instance().freeze();
  try {
    if (job_ == nullptr) {
      job_ = new boot::Job;
      connected_process_ = getpid();
      if (index_of(job_.load()->self()) == 0 && job_.load()->inheritance().parent_port.empty()) {
        std::ranges::for_each(base::warnings_about(environ), base::print_line);
      }
    }
    engine_ = std::make_unique<Engine>(settings, *job_, threads);
  } catch (...) {
    base::ProcessSettings::instance().thaw();
    throw;
  }
  const pml::Progress::Call call{engine_->progress()};
  profiler_ = std::make_unique<Profiler>(*engine_);
}

void Process::leave(const char* call_name, const std::function<void()>& drop_objects) {
  if (--users_ != 0) {
    return;
  }
  {
    const pml::Progress::Call call{engine_->progress(), call_name};
    engine_->progress().begin_finalizing();
    std::exchange(profiler_, nullptr)->finish();
    engine_->finish();
    drop_objects();
  }
  engine_.reset();
  base::ProcessSettings::instance().thaw();
  if (!stays_connected_) {
    disconnect();
  }
}

bool Process::supports_cuda() noexcept {
  try {
    base::Scheduler unused;
    const base::Settings settings = base::ProcessSettings::instance().current();
    return gpu::Gpus{settings, datatype::kernels(), unused}.available();
  } catch (...) {
    // No engine can start with such a setting, and MPI_Init will say why.
    return false;
  }
}

void Process::abort(int code, std::string_view why) {
  std::fflush(nullptr);
  boot::Job* job = job_;
  if (!why.empty()) {
    base::notice("{}{}", job ? base::format("rank {}: ", boot::index_of(job->self())) : "", why);
  }
  if (job != nullptr) {
    job->abort(code, "");
  }
  // Only eight bits reach the parent, and a failure must not look like success.
  std::_Exit(code != 0 && code % 256 == 0 ? EXIT_FAILURE : code);
}

// The launcher must learn of a rank that exits in the midst of MPI, but not of a forked child.
void Process::disconnect() {
  if (!engine_ && getpid() == connected_process_) {
    delete job_.exchange(nullptr);
  }
}

}  // namespace weft::runtime
