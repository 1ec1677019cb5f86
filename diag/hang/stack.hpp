// A thread's call stack: taken quickly, and turned into names later.
#pragma once

#include <array>
#include <string>

namespace weft::hang {

class Stack {
 public:
  static Stack of_this_thread();

  // For a signal handler: from the interrupted instruction outwards. It is safe there once
  // of_this_thread has run somewhere, since the C library loads its unwinder on first use.
  static Stack of_interrupted_thread();

  bool empty() const { return first_ >= end_; }

  // A line for each call outside Weft. It is slow, and only one thread at a time may use it.
  std::string to_text() const;

 private:
  std::array<void*, 48> addresses_{};
  int first_ = 0;
  int end_ = 0;
};

}  // namespace weft::hang
