#include "mpi/rma/local_regions.hpp"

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

void LocalRegions::attach(const datatype::Buffer& region) {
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

void LocalRegions::detach(const std::byte* start) {
  if (regions_.erase(start) == 0 && empty_regions_.extract(start).empty()) {
    base::fail(MPI_ERR_BASE, "no attached memory starts at {:#x}", address_bits(start));
  }
}

datatype::Buffer LocalRegions::locate(datatype::Buffer target_buffer) const {
  if (!dynamic_) {
    target_buffer.device = memory_.device;
    return target_buffer;
  }
  const datatype::Buffer& first =
      region_holding(datatype::simplified(target_buffer.slice(0, 1)).address);
  target_buffer.device = first.device;
  if (target_buffer.contiguous()) {
    check_run(target_buffer.span(), first);
    return target_buffer;
  }
  // The second argument only gives the runs their packed addresses, which are not used.
  datatype::for_each_runs(datatype::layout_slice_of(target_buffer), first.address,
                          [&](const datatype::Runs& runs, const datatype::Runs& /*packed*/) {
                            for (std::size_t run = 0; run < runs.count; ++run) {
                              check_run({runs.at(run), runs.bytes}, first);
                            }
                          });
  return target_buffer;
}

const datatype::Buffer& LocalRegions::region_holding(const std::byte* address) const {
  const auto next = regions_.upper_bound(address);
  if (next == regions_.begin() || bytes_from(address, std::prev(next)->second) == 0) {
    base::fail(MPI_ERR_RMA_RANGE, "the address {:#x} is not attached to the window",
               address_bits(address));
  }
  return std::prev(next)->second;
}

// A run may pass from one region into the next.
void LocalRegions::check_run(base::Bytes run, const datatype::Buffer& first_region) const {
  while (run.size() > bytes_from(run.data(), first_region)) {
    const datatype::Buffer& region = region_holding(run.data());
    if (region.device != first_region.device) {
      base::fail(MPI_ERR_RMA_RANGE, "one access reaches more than one kind of attached memory");
    }
    run = run.subspan(std::min(run.size(), bytes_from(run.data(), region)));
  }
}

}  // namespace weft::rma
