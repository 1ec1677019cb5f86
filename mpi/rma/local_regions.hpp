// The memory that this rank exposes through one window.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "base/immovable.hpp"
#include "datatype/buffer.hpp"

namespace weft::rma {

class LocalRegions : base::Immovable {
 public:
  // A dynamic window's `memory` is empty, and it has what is attached instead.
  LocalRegions(datatype::Buffer memory, bool dynamic)
      : memory_{std::move(memory)}, dynamic_{dynamic} {}

  const datatype::Buffer& memory() const { return memory_; }

  // Throws MPI_ERR_RMA_ATTACH if it overlaps a region that is attached.
  void attach(const datatype::Buffer& region);

  // Throws MPI_ERR_BASE unless a region starts there.
  void detach(const std::byte* start);

  // Adds the kind of memory. An origin checks the range for every window but a dynamic one, for
  // which this throws MPI_ERR_RMA_RANGE unless every byte is attached.
  datatype::Buffer locate(datatype::Buffer target_buffer) const;

 private:
  const datatype::Buffer& region_holding(const std::byte* address) const;
  void check_run(base::Bytes run, const datatype::Buffer& first_region) const;

  datatype::Buffer memory_;
  bool dynamic_;
  std::map<const std::byte*, datatype::Buffer> regions_;
  std::multiset<const std::byte*> empty_regions_;  // They overlap nothing, not even each other.
};

}  // namespace weft::rma
