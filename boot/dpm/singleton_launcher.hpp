// An mpirun that a process starts for its children, when no launcher of its own can start them.
#pragma once

#include <sys/types.h>

#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "base/immovable.hpp"
#include "base/os/message_socket.hpp"
#include "base/pmix/spawn_request.hpp"

namespace weft::boot {

// The mpirun shares this process's output, and ends the children if this process dies.
class SingletonLauncher : base::Immovable {
 public:
  explicit SingletonLauncher(const base::SpawnRequest& request);

  // Waits for the children to end, if they have been adopted, and otherwise ends them.
  ~SingletonLauncher();

  // Call it repeatedly until the children have connected. Throws if they never will.
  void check_on_start();

  // From now on, `on_failure` gets mpirun's exit code unless that is 0, and on any thread.
  void adopt_children(std::function<void(int)> on_failure);

  bool has_ended() { return exit_code().has_value(); }

 private:
  std::optional<int> exit_code();
  void await_end(pid_t process);
  void report_failure() const;

  std::optional<base::MessageSocket> connection_;
  std::mutex mutex_;  // For the two below.
  std::optional<int> exit_code_;
  std::function<void(int)> on_failure_;
  std::thread watcher_;
};

}  // namespace weft::boot
