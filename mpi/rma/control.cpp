#include "mpi/rma/control.hpp"

#include <algorithm>
#include <span>

#include "datatype/portable.hpp"

namespace weft::rma {

void AttachedRegions::add(base::Bytes region) {
  if (count_ < regions_.size()) {
    regions_[count_++] = {datatype::address_bits(region.data()), region.size()};
  }
}

void AttachedRegions::remove(const std::byte* start) {
  const std::span listed{regions_.data(), count_};
  const auto found = std::ranges::find(listed, datatype::address_bits(start), &Region::start);
  if (found != listed.end()) {
    *found = regions_[--count_];
  }
}

bool AttachedRegions::covers(base::Bytes access) const {
  return std::ranges::any_of(std::span{regions_.data(), count_}, [&](const Region& entry) {
    const std::size_t offset = datatype::address_bits(access.data()) - entry.start;
    return offset < entry.bytes && access.size() <= entry.bytes - offset;
  });
}

}  // namespace weft::rma
