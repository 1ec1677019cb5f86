// Tells a job that one to which it is connected has failed. Shared memory would never show that,
// and the two may have different launchers.
//
// The leaders keep the socket over which they met. A launcher ends a whole job when any rank fails,
// so the socket closes, and without the word that would have come before a proper parting.
#pragma once

#include <functional>
#include <future>
#include <thread>

#include "base/immovable.hpp"
#include "base/os/message_socket.hpp"

namespace weft::boot {

class JobMonitor : base::Immovable {
 public:
  // `on_failure` is called on a thread of the tie's own.
  JobMonitor(base::MessageSocket connection, std::function<void()> on_failure);
  ~JobMonitor();

  // Tells the other side that it need not mind our going.
  void close_cleanly() const;

 private:
  bool received_clean_close() const;

  base::MessageSocket connection_;
  std::promise<void> ending_;
  std::thread watcher_;
};

}  // namespace weft::boot
