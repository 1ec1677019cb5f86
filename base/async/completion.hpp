// The end of one asynchronous operation, with its error if it failed.
#pragma once

#include <coroutine>
#include <memory>
#include <utility>

#include "base/async/scheduler.hpp"
#include "base/error.hpp"
#include "base/immovable.hpp"

namespace weft::base {

// Poll it with done(), or let one coroutine `co_await` it, which throws the error.
class Completion : Immovable {
 public:
  class Listener {
   public:
    virtual void on_completion() noexcept = 0;

   protected:
    ~Listener() = default;
  };

  bool done() const { return done_; }
  const Error* error() const { return error_.get(); }

  void throw_if_failed() const {
    if (error_) {
      throw Error{*error_};
    }
  }

  // Records a failure without ending the operation. The first one is kept.
  void set_error(const Error& error) {
    if (!error_) {
      error_ = std::make_unique<Error>(error);
    }
  }

  // Both must be the caller's last use of this object, because the listener may destroy it.
  void finish() {
    done_ = true;
    if (listener_ != nullptr) {
      std::exchange(listener_, nullptr)->on_completion();
    }
  }

  void fail(const Error& error) {
    set_error(error);
    finish();
  }

  void listen(Listener* listener) { listener_ = listener; }

  // Makes the completion ready for another operation.
  void reset() {
    done_ = false;
    error_.reset();
  }

  class Awaiter final : public Waiter, Listener {
   public:
    Awaiter(Completion& completion, bool throws) : completion_{completion}, throws_{throws} {}
    ~Awaiter() { completion_.listen(nullptr); }

    bool await_ready() const { return completion_.done(); }

    template <class AnyPromise>
    void await_suspend(std::coroutine_handle<AnyPromise> coroutine) {
      remember(coroutine);
      completion_.listen(this);
    }

    void await_resume() const {
      if (throws_) {
        completion_.throw_if_failed();
      }
    }

   private:
    void on_completion() noexcept override { wake(); }

    Completion& completion_;
    bool throws_;
  };

  Awaiter operator co_await() { return {*this, true}; }

  // Awaits the end but leaves the error here, for a caller that has more to wait for.
  Awaiter settled() { return {*this, false}; }

 private:
  bool done_ = false;
  Listener* listener_ = nullptr;
  std::unique_ptr<Error> error_;
};

}  // namespace weft::base
