#include "mpi/io/counter_pool.hpp"

#include <memory>

namespace weft::io {
namespace {

constexpr std::size_t files_per_segment = 512;
constexpr std::size_t counter_segment_bytes = files_per_segment * sizeof(FileCounters);

}  // namespace

CounterPool::Area::Area(base::DescriptorServer& server)
    : segment{server, counter_segment_bytes}, mapping{segment.map(0, counter_segment_bytes)} {
  segment.reserve(0, counter_segment_bytes);
}

CounterPool::Slot CounterPool::take() {
  if (free_.empty()) {
    const Area& area = areas_.emplace_back(server_);
    free_.reserve(areas_.size() * files_per_segment);  // So that giving back cannot fail.
    for (std::size_t index = 0; index < files_per_segment; ++index) {
      free_.push_back({{area.segment.key(), index}, counters_in(area.mapping, index)});
    }
  }
  const Slot slot = free_.back();
  free_.pop_back();
  std::construct_at(slot.counters);
  return slot;
}

}  // namespace weft::io
