// This process's life in MPI: its job, and the engine that the world and the sessions share.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string_view>

#include "base/immovable.hpp"

namespace weft::boot {
class Job;
}

namespace weft::runtime {

class Engine;
class Profiler;

class Process : base::Immovable {
 public:
  // It is never destroyed, because threads and exit handlers may call MPI until the very end.
  static Process& instance();

  // Adds a user of the engine, and starts one for the first. Callers of this and leave() take
  // turns, and hold no engine lock.
  Engine& join(bool threads);
  Engine& join_for_session();

  bool has_one_user() const { return users_ == 1; }

  // Ends the engine with its last user. `drop_objects` then runs inside a Call, after the last
  // progress, and must destroy everything that refers to the engine.
  void leave(const char* call_name, const std::function<void()>& drop_objects);

  // Whether an engine accepts device memory, or would if it were started now.
  static bool supports_cuda() noexcept;

  // Prints "weft: rank 3: <why>", unless `why` is empty, and ends the whole job. Any thread may
  // call it at any time.
  [[noreturn]] void abort(int code, std::string_view why);

 private:
  Process() = default;

  void start_engine(bool threads);
  void disconnect();

  std::atomic<boot::Job*> job_{nullptr};
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Profiler> profiler_;
  int users_ = 0;
  pid_t connected_process_ = 0;

  // A program with sessions may start engine after engine, and so keeps its job until it exits. Any
  // other is done with the launcher at MPI_Finalize, and may then even call _exit or exec.
  bool stays_connected_ = false;
};

}  // namespace weft::runtime
