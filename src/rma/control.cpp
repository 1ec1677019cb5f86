#include "rma/control.hpp"

#include <algorithm>
#include <span>

#include "datatype/portable.hpp"

namespace weft::rma {

void Noticeboard::post(base::Bytes region) {
  if (count_ < notices_.size()) {
    notices_[count_++] = {datatype::address_bits(region.data()), region.size()};
  }
}

void Noticeboard::remove(const std::byte* start) {
  const std::span posted{notices_.data(), count_};
  const auto found = std::ranges::find(posted, datatype::address_bits(start), &Notice::start);
  if (found != posted.end()) {
    *found = notices_[--count_];
  }
}

bool Noticeboard::covers(base::Bytes access) const {
  return std::ranges::any_of(std::span{notices_.data(), count_}, [&](const Notice& notice) {
    const std::size_t offset = datatype::address_bits(access.data()) - notice.start;
    return offset < notice.bytes && access.size() <= notice.bytes - offset;
  });
}

}  // namespace weft::rma
