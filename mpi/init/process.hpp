// This process's life in MPI: its job, and the engine that the world and the sessions share.
//
// Starting and ending a session is not collective. So an engine that is wired up with another
// rank outlasts its sessions: that rank may still need it, and later sessions find each other
// through it. Such an engine ends in MPI_Finalize if no rank has a session open, and otherwise when
// the process exits. Any other engine ends with its last user.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>

#include "base/immovable.hpp"

namespace weft::boot {
class Job;
}

namespace weft::runtime {
class Engine;
}

namespace weft::mpi {

class Profiler;

class Process : base::Immovable {
 public:
  // Runs under an EngineGuard once the engine has no users, and destroys all objects that use it.
  using DropObjects = std::function<void()>;

  // It is never destroyed, because threads and exit handlers may call MPI until the very end.
  static Process& instance();

  // Each adds a user of the engine, and starts one if there is none. Only join() is collective.
  // Calls of these and of the two that leave must be serialised, and hold no engine lock.
  runtime::Engine& join(bool threads);
  runtime::Engine& join_for_session();

  bool has_one_user() const { return users_ == 1; }
  bool ends_engine_with_next_session() const;

  // Collective over the job. If sessions are open, it releases `lifetime_lock` while it waits.
  void leave_world(std::unique_lock<std::mutex>& lifetime_lock, DropObjects drop_objects);
  void leave_session(DropObjects drop_objects);

  // Whether an engine accepts device memory, or would if it were started now.
  static bool supports_cuda() noexcept;

  // Prints "weft: rank 3: <call>: <why>", without the parts that are empty, and ends the whole job.
  // Any thread may call it at any time, even without memory.
  [[noreturn]] void abort(int code, std::string_view why, std::string_view call = {}) noexcept;

 private:
  Process() = default;

  void start_engine(bool threads, bool alone);
  bool agree_to_keep_engine(bool has_sessions);
  void release_engine(const char* call_name);
  void end_engine(const char* call_name);
  void stay_connected();
  void handle_exit(int code);
  void disconnect();

  std::atomic<boot::Job*> job_{nullptr};
  std::unique_ptr<runtime::Engine> engine_;
  std::unique_ptr<Profiler> profiler_;
  DropObjects drop_objects_;
  int users_ = 0;
  pid_t connected_process_ = 0;

  // A program with sessions keeps its job until it exits. Any other is done with the launcher at
  // MPI_Finalize, and may then even call _exit or exec.
  bool stays_connected_ = false;
  bool is_exiting_ = false;
};

}  // namespace weft::mpi
