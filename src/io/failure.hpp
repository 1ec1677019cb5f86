// An error that is held back while a rank does what the other ranks, or a lock, still need of it.
#pragma once

#include <optional>

#include "base/error.hpp"
#include "base/task.hpp"

namespace weft::io {

// Keeps the first error.
class Failure {
 public:
  // Null if there is none.
  const base::Error* error() const { return error_ ? &*error_ : nullptr; }

  template <class Function>
  void attempt_now(Function function) {
    try {
      function();
    } catch (...) {
      record(base::current_error());
    }
  }

  base::Task<> attempt(base::Task<>& task) {
    try {
      co_await task;
    } catch (...) {
      record(base::current_error());
    }
  }

  void throw_if_any() const {
    if (error_) {
      throw base::Error{*error_};
    }
  }

 private:
  void record(const base::Error& error) {
    if (!error_) {
      error_ = error;
    }
  }

  std::optional<base::Error> error_;
};

}  // namespace weft::io
