// Shared memory for the counters of open files. Many share a segment, because a segment holds a
// descriptor for as long as peers may attach it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <vector>

#include "base/bytes.hpp"
#include "base/immovable.hpp"
#include "base/os/descriptor_server.hpp"
#include "base/os/shared_segment.hpp"

namespace weft::io {

struct alignas(base::false_sharing_range) FileCounters {
  std::atomic<std::int64_t> position{0};
  std::atomic<std::int64_t> last_reported_failure{0};
};

class CounterPool : base::Immovable {
 public:
  // Plain data, by which a peer finds the counters.
  struct Key {
    base::SegmentKey segment;
    std::size_t index = 0;
  };

  struct Slot {
    Key key;
    FileCounters* counters;
  };

  explicit CounterPool(base::DescriptorServer& server) : server_{server} {}

  // The counters are zeros. Throws if the system has no shared memory for them.
  Slot take();
  void give_back(const Slot& slot) { free_.push_back(slot); }

  static FileCounters* counters_in(const base::Mapping& segment, std::size_t index) {
    return reinterpret_cast<FileCounters*>(segment.data()) + index;
  }

 private:
  struct Area {
    explicit Area(base::DescriptorServer& server);

    base::SharedSegment segment;
    base::Mapping mapping;
  };

  base::DescriptorServer& server_;
  std::list<Area> areas_;
  std::vector<Slot> free_;
};

}  // namespace weft::io
