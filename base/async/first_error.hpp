// An error that is held back while a rank does what the other ranks, or a lock, still need of it.
#pragma once

#include <optional>

#include "base/async/task.hpp"
#include "base/error.hpp"

namespace weft::base {

// Keeps the first error.
class FirstError {
 public:
  // Null if there is none.
  const Error* error() const { return error_ ? &*error_ : nullptr; }

  void record(const Error& error) {
    if (!error_) {
      error_ = error;
    }
  }

  void record(const FirstError& later) {
    if (later.error_) {
      record(*later.error_);
    }
  }

  template <class Function>
  void attempt_now(Function function) {
    try {
      function();
    } catch (...) {
      record(current_error());
    }
  }

  Task<> attempt(Task<>& task) {
    try {
      co_await task;
    } catch (...) {
      record(current_error());
    }
  }

  void throw_if_any() const {
    if (error_) {
      throw Error{*error_};
    }
  }

 private:
  std::optional<Error> error_;
};

}  // namespace weft::base
