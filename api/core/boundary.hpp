// What every entry point does around its implementation: lock, check, convert, and raise errors.
// The generated entry points pick from the conversions here by each parameter's kind.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <limits>
#include <mutex>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "api/core/measured_call.hpp"
#include "api/core/parameters.hpp"
#include "api/core/raise.hpp"
#include "base/error.hpp"
#include "base/immovable.hpp"

namespace weft::api {

[[noreturn]] void throw_not_initialized();

// The three guards that a call can hold while it runs.
class InEngine {
 public:
  explicit InEngine(const char* call) : guard_{progress(), call} {}

 private:
  static pml::Progress& progress() {
    const Objects* running = running_objects.load(std::memory_order_acquire);
    if (running == nullptr) [[unlikely]] {
      throw_not_initialized();
    }
    return running->engine.progress();
  }

  pml::Progress::EngineGuard guard_;
};

class AlwaysAvailable {
 public:
  explicit AlwaysAvailable(const char* /*call*/) {}

 private:
  std::scoped_lock<std::recursive_mutex> guard_{global_objects_lock()};
};

struct Unlocked {
  explicit Unlocked(const char* /*call*/) {}
};

// `on_failure` runs before the error handler, which need not return.
template <class Guard, class Handle, class Body, class OnFailure>
int boundary(const char* call, Handle error_object, Body body, OnFailure on_failure) {
  try {
    [[maybe_unused]] const Guard guard{call};
    body();
    return MPI_SUCCESS;
  } catch (...) {
    on_failure();
    return raise_current_error(call, error_object);
  }
}

// Inputs.

[[noreturn]] void throw_null_argument(const char* name);
[[noreturn]] void throw_negative_argument(int code, const char* name, MPI_Count value);
[[noreturn]] void throw_invalid_rank(int code, const char* role, int rank,
                                     const mpi::Communicator& in);

template <class Value>
Value& required(Value* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]] {
    throw_null_argument(name);
  }
  return *pointer;
}

template <class Integer>
Integer to_count(Integer count, const char* name) {
  if (count < 0) [[unlikely]] {
    throw_negative_argument(MPI_ERR_COUNT, name, count);
  }
  return count;
}

inline bool is_peer(int rank, const mpi::Communicator& communicator) {
  return rank >= 0 && rank < communicator.peer_group().size();
}

inline pml::Rank to_destination(int rank, const mpi::Communicator& communicator) {
  if (!is_peer(rank, communicator) && rank != MPI_PROC_NULL) [[unlikely]] {
    throw_invalid_rank(MPI_ERR_RANK, "destination", rank, communicator);
  }
  return rank;
}

inline pml::Rank to_source(int rank, const mpi::Communicator& communicator) {
  if (!is_peer(rank, communicator) && rank != MPI_ANY_SOURCE && rank != MPI_PROC_NULL)
      [[unlikely]] {
    throw_invalid_rank(MPI_ERR_RANK, "source", rank, communicator);
  }
  return rank;
}

inline pml::Rank to_root(int rank, const mpi::Communicator& communicator) {
  const bool on_this_side = communicator.is_inter() && (rank == MPI_ROOT || rank == MPI_PROC_NULL);
  if (!is_peer(rank, communicator) && !on_this_side) [[unlikely]] {
    throw_invalid_rank(MPI_ERR_ROOT, "root", rank, communicator);
  }
  return rank;
}

// MPI_TAG_UB is the largest int.
inline pml::Tag to_tag(int tag) {
  if (tag < 0) [[unlikely]] {
    throw_negative_argument(MPI_ERR_TAG, "the tag", tag);
  }
  return pml::Tag{tag};
}

inline pml::Tag to_tag_or_any(int tag) {
  return tag == MPI_ANY_TAG ? pml::any_tag : to_tag(tag);
}

inline std::string_view to_string(const char* text, const char* name) {
  return &required(text, name);
}

template <class Element>
std::span<Element> to_span(Element* array, MPI_Count length, const char* name) {
  if (length < 0) [[unlikely]] {
    base::fail(MPI_ERR_ARG, "{} has the negative length {}", name, length);
  }
  return {length == 0 ? array : &required(array, name), static_cast<std::size_t>(length)};
}

inline std::span<const MPI_Count> widened(std::span<const MPI_Count> numbers) {
  return numbers;
}

inline std::vector<MPI_Count> widened(std::span<const int> numbers) {
  return {numbers.begin(), numbers.end()};
}

std::vector<mpi::RankRange> to_ranges(std::span<int[3]> triples);

// Outputs.

template <class Value>
void store(Value& output, std::type_identity_t<Value> value) {
  output = value;
}

template <class Value>
void store_if_given(Value* output, std::type_identity_t<Value> value) {
  if (output != nullptr) {
    *output = value;
  }
}

// The standard has a count that does not fit reported as MPI_UNDEFINED.
inline void store(int& output, MPI_Count count) {
  output = count > std::numeric_limits<int>::max() ? MPI_UNDEFINED : static_cast<int>(count);
}

// A program's buffer for a string, which is cut to fit, and optionally its output for the length.
struct Text {
  char* characters;
  std::size_t capacity;
  int* length;
};

void store(const Text& output, std::string_view text);

// Lets an implementation treat a program's int as a bool or an MPI_Count. The value is stored even
// if the call fails, because MPI_ERR_IN_STATUS comes with results.
template <class Value>
class Output : base::Immovable {
 public:
  explicit Output(int& output, Value initial = {}) : output_{output}, value_{initial} {}
  ~Output() { store(output_, value_); }

  operator Value&() { return value_; }

 private:
  int& output_;
  Value value_;
};

}  // namespace weft::api
