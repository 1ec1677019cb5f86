// This process's calls, in the order in which they returned, in bounded memory.
#pragma once

#include <mpi.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <set>
#include <string>

#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "diag/profile/calls.hpp"

namespace weft::profile {

struct Event {
  static constexpr int none = MPI_UNDEFINED;  // For a call without a peer, or without a tag.

  base::Nanoseconds start = 0;
  base::Nanoseconds end = 0;
  std::uint64_t bytes = 0;
  const std::string* communicator = nullptr;  // Into Recording::names.
  int peer = none;
  int tag = none;
  std::uint32_t repeats = 1;
  std::uint32_t thread = 0;
  Call call{};
  bool polls = false;  // Programs call it in a loop, so a run of them is kept as one event.
};

struct Recording {
  std::deque<Event> events;
  std::set<std::string> names;
  std::uint64_t dropped = 0;  // The calls that came after the limit was reached.
};

// Any thread may use it.
class Timeline : base::Immovable {
 public:
  static Timeline& of_process();

  void start(std::size_t limit_bytes);
  Recording stop();
  bool is_recording() const { return is_recording_; }

  // Leaves calls out until it is called again with false.
  void pause(bool paused) { paused_ = paused; }

  // Does nothing unless it is recording. An empty name stands for no communicator.
  void add(Event event, const std::string& communicator) noexcept;

 private:
  bool extends_last(const Event& event);
  void append(Event event, const std::string& communicator);

  std::atomic<bool> is_recording_{false};
  std::atomic<bool> paused_{false};
  std::mutex lock_;
  Recording recording_;
  std::size_t room_ = 0;
};

}  // namespace weft::profile
