// Shared ownership whose count is a plain integer, for objects that only the engine's lock holder
// touches. Taking a reference costs one increment, so every nonblocking call can afford it.
#pragma once

#include <cstddef>
#include <utility>

#include "base/immovable.hpp"

namespace weft::base {

// Derive from Counted, and allocate with make_ref, to be owned through Ref.
class Counted : Immovable {
 protected:
  Counted() = default;
  ~Counted() = default;

 private:
  template <class>
  friend class Ref;

  std::size_t references_ = 0;
};

template <class Object>
class Ref {
 public:
  Ref() = default;

  // Joins the owners of an object that make_ref made.
  explicit Ref(Object& object) : object_{&object} { acquire(); }

  Ref(const Ref& other) : object_{other.object_} { acquire(); }
  Ref(Ref&& other) noexcept : object_{std::exchange(other.object_, nullptr)} {}

  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }

  ~Ref() {
    if (object_ != nullptr && --object_->references_ == 0) {
      destroy(object_);
    }
  }

  Object* get() const { return object_; }
  Object& operator*() const { return *object_; }
  Object* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  void acquire() {
    if (object_ != nullptr) {
      ++object_->references_;
    }
  }

  // Out of line, so that dropping a reference inlines to a decrement and a branch.
  [[gnu::noinline]] static void destroy(Object* object) { delete object; }

  Object* object_ = nullptr;
};

template <class Object, class... Arguments>
Ref<Object> make_ref(Arguments&&... arguments) {
  return Ref<Object>{*new Object(std::forward<Arguments>(arguments)...)};
}

}  // namespace weft::base
