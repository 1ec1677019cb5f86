// A short list that is plain data, and so can lie in shared memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string_view>

namespace weft::hang {

// What does not fit is dropped.
template <class Item, std::size_t capacity>
class InplaceVector {
 public:
  void add(const Item& item) {
    if (size_ < capacity) {
      items_[size_++] = item;
    }
  }

  std::span<const Item> items() const { return {items_.data(), std::min(size_, capacity)}; }

 private:
  std::size_t size_ = 0;
  std::array<Item, capacity> items_{};
};

template <std::size_t capacity>
class FixedString {
 public:
  FixedString() = default;
  FixedString(std::string_view text) : size_{text.copy(letters_.data(), capacity)} {}

  std::string_view view() const { return {letters_.data(), std::min(size_, capacity)}; }

 private:
  std::array<char, capacity> letters_{};
  std::size_t size_ = 0;
};

}  // namespace weft::hang
