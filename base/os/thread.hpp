// Threads of the library's own.
#pragma once

#include <functional>
#include <thread>

namespace weft::base {

// Starts a thread that takes no signals, since those belong to the program. Debuggers and `top`
// show its name, which has 15 characters at most.
std::thread start_thread_without_signals(const char* name, std::function<void()> body);

}  // namespace weft::base
