// What one rank contributes to a report. It is plain data, for shared memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include "diag/hang/heartbeat.hpp"
#include "diag/hang/wait_description.hpp"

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

using CallName = FixedString<40>;

// A collective that the rank waits in.
struct PendingCollective {
  CommunicatorId communicator{};
  std::uint64_t number = 0;
  bool blocking = false;
  CallName call;
  FixedString<192> title;  // "collective 5 on MPI_COMM_WORLD"
};

// The collectives that the rank has entered on one communicator.
struct CommCounts {
  CommunicatorId communicator{};
  std::uint64_t blocking = 0;
  std::uint64_t others = 0;
  CallName latest_blocking;
};

struct RankState {
  static constexpr std::size_t most_communicators = 256;

  bool is_stuck = false;  // It waits, or polls, in vain.
  WaitFlags wait_flags = 0;
  FixedString<2048> doing;  // Follows "rank 3: ".
  InplaceVector<PendingCollective, 8> collectives;
  InplaceVector<CommCounts, most_communicators> communicators;
};

}  // namespace weft::hang
