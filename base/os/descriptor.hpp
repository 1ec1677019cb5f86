// The owner of a file descriptor.
#pragma once

#include <string_view>
#include <utility>

namespace weft::base {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_{number} {}
  Descriptor(Descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  ~Descriptor();

  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }

  // Owns what a system call returned, or throws "cannot <action>: ..." if that failed.
  static Descriptor checked(int result, std::string_view action);

  int number() const { return number_; }
  bool is_open() const { return number_ >= 0; }

  // The caller closes it.
  int release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

}  // namespace weft::base
