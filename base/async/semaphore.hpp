// Bounds how many tasks hold some resource at once. The others wait, in order.
#pragma once

#include <cstddef>

#include "base/async/completion.hpp"
#include "base/immovable.hpp"
#include "base/list.hpp"

namespace weft::base {

class Semaphore : Immovable {
 public:
  // Joins the queue when it is made. Await the permit; destroying it releases the resource.
  class Permit : public Link {
   public:
    explicit Permit(Semaphore& semaphore) : semaphore_{semaphore} {
      if (semaphore_.free_ != 0) {
        --semaphore_.free_;
        granted_.finish();
      } else {
        semaphore_.waiting_.push_back(*this);
      }
    }

    ~Permit() {
      if (!granted_.done()) {
        return;
      }
      if (Permit* next = semaphore_.waiting_.pop_front()) {
        next->granted_.finish();
      } else {
        ++semaphore_.free_;
      }
    }

    // Whether no other permit waits behind this one.
    bool is_last() const {
      return granted_.done() ? semaphore_.waiting_.empty()
                             : semaphore_.waiting_.after(*this) == nullptr;
    }

    auto operator co_await() { return granted_.operator co_await(); }

   private:
    Semaphore& semaphore_;
    Completion granted_;
  };

  explicit Semaphore(std::size_t permits) : free_{permits} {}

  // Whether a permit would be granted at once.
  bool available() const { return free_ != 0; }

 private:
  std::size_t free_;
  List<Permit> waiting_;
};

}  // namespace weft::base
