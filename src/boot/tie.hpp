// Tells a job that one to which it is connected has failed. Shared memory would never show that,
// and the two may have different launchers.
//
// The leaders keep the socket over which they met. A launcher ends a whole job when any rank fails,
// so the socket closes, and without the word that would have come before a proper parting.
#pragma once

#include <functional>
#include <future>
#include <thread>

#include "base/conversation.hpp"
#include "base/immovable.hpp"

namespace weft::boot {

class Tie : base::Immovable {
 public:
  // `on_break` is called on a thread of the tie's own.
  Tie(base::Conversation line, std::function<void()> on_break);
  ~Tie();

  // Tells the other side that it need not mind our going.
  void loosen() const;

 private:
  bool hears_the_word() const;

  base::Conversation line_;
  std::promise<void> ending_;
  std::thread watcher_;
};

}  // namespace weft::boot
