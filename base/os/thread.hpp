// Starts and stops the library's own threads.
#pragma once

#include <poll.h>

#include <functional>
#include <thread>
#include <vector>

#include "base/immovable.hpp"
#include "base/os/descriptor.hpp"

namespace weft::base {

// Starts a thread that takes no signals, since those belong to the program. Debuggers and `top`
// show its name, which has 15 characters at most.
std::thread start_thread_without_signals(const char* name, std::function<void()> body);

// Whether the calling thread was started that way, and so is not one of the program's.
bool is_library_thread();

// A thread that sleeps on descriptors until its owner is destroyed. Make it the last member.
class ServiceThread : Immovable {
 public:
  // If `body` throws, as for lack of memory or of descriptors, it runs again after a pause.
  ServiceThread(const char* name, std::function<void(const ServiceThread&)> body);
  ~ServiceThread();

  // Each returns false when it is time for the body to return. Only the first needs memory.
  bool wait_for_any(std::vector<pollfd> watched) const;
  bool wait_for(int descriptor, int most_milliseconds = -1) const;
  bool sleep(int milliseconds) const { return wait_for(-1, milliseconds); }

 private:
  Descriptor stop_;
  std::thread thread_;
};

}  // namespace weft::base
