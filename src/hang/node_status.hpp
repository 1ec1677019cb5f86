// The shared memory in which the ranks of a node compare what they are waiting for.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "base/cpu.hpp"
#include "base/local_socket.hpp"
#include "base/shared_segment.hpp"
#include "hang/account.hpp"
#include "hang/pulse.hpp"

namespace weft::hang {

// An inquiry is known by the time at which it was opened.
using InquiryId = base::Nanoseconds;

// The memory starts as zeros, and has one of these, then the seats, and then the papers.
struct alignas(base::false_sharing_range) Desk {
  std::atomic<InquiryId> accounts_wanted;
  std::atomic<InquiryId> stacks_wanted;
  std::atomic<bool> job_is_ending;

  std::atomic<base::Nanoseconds> latest_stall_report;
  std::atomic<int> stall_reports;
};

struct alignas(base::false_sharing_range) Seat {
  Pulse pulse;
  std::atomic<pid_t> pid;  // Not 0 once `bell` is set.
  base::SocketName bell;

  // The latest inquiries for which the rank has written these papers.
  std::atomic<InquiryId> account_given;
  std::atomic<InquiryId> stack_given;
};

struct Papers {
  Account account;
  ShortText<4096> stack;
};

class NodeStatus {
 public:
  static std::size_t bytes_for(std::size_t ranks) {
    return sizeof(Desk) + ranks * (sizeof(Seat) + sizeof(Papers));
  }

  NodeStatus(base::Mapping memory, std::size_t ranks) : memory_{std::move(memory)}, ranks_{ranks} {}

  Desk& desk() const { return *reinterpret_cast<Desk*>(memory_.data()); }

  std::span<Seat> seats() const {
    return {reinterpret_cast<Seat*>(memory_.data() + sizeof(Desk)), ranks_};
  }

  std::span<Papers> papers() const {
    return {reinterpret_cast<Papers*>(seats().data() + ranks_), ranks_};
  }

  std::vector<Reading> scan() const {
    std::vector<Reading> readings;
    readings.reserve(ranks_);
    for (const Seat& seat : seats()) {
      readings.push_back(take_reading(seat.pulse));
    }
    return readings;
  }

 private:
  base::Mapping memory_;
  std::size_t ranks_;
};

}  // namespace weft::hang
