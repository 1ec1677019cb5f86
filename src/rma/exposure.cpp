#include "rma/exposure.hpp"

#include <algorithm>
#include <iterator>

#include "base/error.hpp"
#include "datatype/walk.hpp"

namespace weft::rma {
namespace {

using datatype::address_bits;

// Zero if the address is not in the region.
std::size_t bytes_from(const std::byte* address, const datatype::Buffer& region) {
  const std::size_t offset = address_bits(address) - address_bits(region.address);
  return offset < region.bytes ? region.bytes - offset : 0;
}

}  // namespace

void Exposure::attach(const datatype::Buffer& region) {
  if (region.bytes == 0) {
    empty_regions_.insert(region.address);
    return;
  }
  const auto next = regions_.lower_bound(region.address);
  if ((next != regions_.end() && bytes_from(next->first, region) != 0) ||
      (next != regions_.begin() && bytes_from(region.address, std::prev(next)->second) != 0)) {
    base::fail(MPI_ERR_RMA_ATTACH, "the {} bytes at {:#x} overlap memory that is already attached",
               region.bytes, address_bits(region.address));
  }
  regions_.emplace_hint(next, region.address, region);
}

void Exposure::detach(const std::byte* start) {
  if (regions_.erase(start) == 0 && empty_regions_.extract(start).empty()) {
    base::fail(MPI_ERR_BASE, "no attached memory starts at {:#x}", address_bits(start));
  }
}

datatype::Buffer Exposure::locate(datatype::Buffer place) const {
  if (!dynamic_) {
    place.device = memory_.device;
    return place;
  }
  const datatype::Buffer& first = region_holding(datatype::simplified(place.slice(0, 1)).address);
  place.device = first.device;
  if (place.contiguous()) {
    check_run(place.span(), first);
    return place;
  }
  // The second argument only gives the runs their packed addresses, which are not used.
  datatype::for_each_runs(datatype::window_of(place), first.address,
                          [&](const datatype::Runs& runs, const datatype::Runs& /*packed*/) {
                            for (std::size_t run = 0; run < runs.count; ++run) {
                              check_run({runs.at(run), runs.bytes}, first);
                            }
                          });
  return place;
}

const datatype::Buffer& Exposure::region_holding(const std::byte* address) const {
  const auto next = regions_.upper_bound(address);
  if (next == regions_.begin() || bytes_from(address, std::prev(next)->second) == 0) {
    base::fail(MPI_ERR_RMA_RANGE, "the address {:#x} is not attached to the window",
               address_bits(address));
  }
  return std::prev(next)->second;
}

// A run may pass from one region into the next.
void Exposure::check_run(base::Bytes run, const datatype::Buffer& first_region) const {
  while (run.size() > bytes_from(run.data(), first_region)) {
    const datatype::Buffer& region = region_holding(run.data());
    if (region.device != first_region.device) {
      base::fail(MPI_ERR_RMA_RANGE, "one access reaches more than one kind of attached memory");
    }
    run = run.subspan(std::min(run.size(), bytes_from(run.data(), region)));
  }
}

}  // namespace weft::rma
