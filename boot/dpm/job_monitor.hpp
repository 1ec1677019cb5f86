// Tells a job that a connected job has failed. Shared memory would never show that, and the two may
// have different launchers.
//
// The leaders keep the socket over which they connected. A launcher ends a whole job when any rank
// fails, so the socket closes without the one-byte message that marks a clean disconnect.
#pragma once

#include <functional>
#include <optional>

#include "base/immovable.hpp"
#include "base/os/message_socket.hpp"
#include "base/os/thread.hpp"

namespace weft::boot {

class JobMonitor : base::Immovable {
 public:
  // `on_failure` is called on the monitor's thread.
  JobMonitor(base::MessageSocket connection, std::function<void()> on_failure);
  ~JobMonitor();

  // Tells the other job that the coming close of the socket is no failure.
  void close_cleanly() const;

 private:
  bool wait_for_failure(const base::ServiceThread& thread) const;

  base::MessageSocket connection_;
  std::optional<base::ServiceThread> thread_;
};

}  // namespace weft::boot
