#include "boot/dpm/singleton_launcher.hpp"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <utility>

#include "base/error.hpp"
#include "base/os/programs.hpp"
#include "base/os/thread.hpp"

namespace weft::boot {
namespace {

// The mpirun on PATH may be another MPI's. Ours is beside this library, installed or as built.
std::string find_mpirun() {
  namespace fs = std::filesystem;
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&find_mpirun), &library);
  const fs::path folder = fs::weakly_canonical(library.dli_fname).parent_path();
  const fs::path installed = fs::path{WEFT_BINDIR}.lexically_relative(WEFT_LIBDIR);
  const auto found = base::find_on_path("mpirun", "../launcher:" + installed.string(), folder);
  if (!found) {
    base::fail(MPI_ERR_SPAWN, "this needs Weft's mpirun, which is missing from {}",
               (folder / installed).lexically_normal().string());
  }
  return *found;
}

}  // namespace

SingletonLauncher::SingletonLauncher(const base::SpawnRequest& request) {
  auto [own_end, its_end] = base::make_socket_pair();
  connection_.emplace(std::move(own_end)).post(request.pack());
  const pid_t process = base::start_program({find_mpirun(), std::string{base::serve_parent_option}},
                                            request.variables, its_end, base::parent_descriptor);
  watcher_ =
      base::start_thread_without_signals("weft-children", [this, process] { await_end(process); });
}

SingletonLauncher::~SingletonLauncher() {
  if (!on_failure_) {
    connection_.reset();
  }
  watcher_.join();
}

// mpirun answers only to refuse. It hangs up early if it delegates the job to another launcher.
void SingletonLauncher::check_on_start() {
  const std::optional<int> code = exit_code();
  std::optional<base::Packed> reply;
  try {
    reply = connection_ ? connection_->try_receive() : std::nullopt;
  } catch (const base::Error&) {
    connection_.reset();
  }
  if (reply) {
    throw base::Error{MPI_ERR_SPAWN, base::SpawnAnswer::unpack(*reply).text};
  }
  if (code) {
    base::fail(MPI_ERR_SPAWN, "the new job ended with code {} before it had passed MPI_Init",
               *code);
  }
}

void SingletonLauncher::adopt_children(std::function<void(int)> on_failure) {
  const std::scoped_lock lock{mutex_};
  on_failure_ = std::move(on_failure);
  report_failure();
}

std::optional<int> SingletonLauncher::exit_code() {
  const std::scoped_lock lock{mutex_};
  return exit_code_;
}

// A program that reaps every child takes the status away. The JobMonitor still detects a failure.
void SingletonLauncher::await_end(pid_t process) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(process, &status, 0));
  const std::scoped_lock lock{mutex_};
  exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
  report_failure();
}

void SingletonLauncher::report_failure() const {
  if (const int code = exit_code_.value_or(0); code != 0 && on_failure_) {
    on_failure_(code);
  }
}

}  // namespace weft::boot
