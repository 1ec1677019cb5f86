#include "datatype/copy/dma_copy.hpp"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "datatype/layout.hpp"
#include "datatype/walk.hpp"
#include "gpu/allocation.hpp"
#include "gpu/context.hpp"

namespace weft::datatype {
namespace {

// A copy engine is slow on narrower rows.
constexpr std::size_t narrowest_dma_row = 256;

// CU_DEVICE_ATTRIBUTE_MAX_PITCH on every GPU that CUDA 12 supports.
constexpr std::int64_t largest_pitch = std::numeric_limits<std::int32_t>::max();

bool is_valid_pitch(std::int64_t stride, std::size_t row_bytes) {
  return std::cmp_greater_equal(stride, row_bytes) && stride <= largest_pitch;
}

bool is_wide_rows(const LayoutSlice& slice) {
  if (slice.blocks.size() != 1) {
    return false;
  }
  const StridedBlock& block = slice.blocks.front();
  return !block.inner && block.unit_bytes >= narrowest_dma_row &&
         is_valid_pitch(block.stride, block.unit_bytes);
}

// Equally spaced blocks over MPI_BOTTOM may each be an allocation, and would take a copy each.
bool rows_share_an_allocation(const LayoutSlice& slice, const gpu::Driver& driver) {
  bool shared = true;
  for_each_runs(slice, slice.origin, [&](const Runs& rows, const Runs& /*packed*/) {
    if (rows.count > 1) {
      const auto reach = static_cast<std::size_t>(rows.at(rows.count - 1) - rows.address);
      shared = gpu::in_one_allocation(driver, {rows.address, reach + rows.bytes});
    }
  });
  return shared;
}

gpu::Stream& stream_for(const Buffer& to, const Buffer& from) {
  if (to.device == nullptr) {
    return from.device->stream(gpu::StreamKind::to_host);
  }
  return to.device->stream(from.device == nullptr ? gpu::StreamKind::from_host
                                                  : gpu::StreamKind::on_device);
}

}  // namespace

bool suits_dma(const Buffer& buffer) {
  if (buffer.contiguous()) {
    return true;
  }
  const LayoutSlice slice = layout_slice_of(buffer);
  return slice.blocks.empty() ||
         (is_wide_rows(slice) && rows_share_an_allocation(slice, buffer.device->driver()));
}

gpu::Stream& enqueue_dma(const Buffer& to, const Buffer& from) {
  gpu::Stream& stream = stream_for(to, from);
  const auto copy_run = [&](std::byte* destination, const std::byte* source, std::size_t bytes) {
    if (from.device == nullptr) {
      stream.upload(destination, source, bytes);
    } else {
      stream.copy(destination, source, bytes);
    }
  };
  if (to.device == from.device) {
    to.device->last_active().note_device_work();
  }
  if (to.contiguous() && from.contiguous()) {
    copy_run(to.address, from.address, from.bytes);
    return stream;
  }
  const bool packing = to.contiguous();
  const auto copy_runs = [&](const Runs& laid_out, const Runs& packed) {
    const Runs& destination = packing ? packed : laid_out;
    const Runs& source = packing ? laid_out : packed;
    if (source.count > 1 && is_valid_pitch(laid_out.stride, source.bytes)) {
      stream.copy(gpu::Rows{destination.address, static_cast<std::size_t>(destination.stride),
                            source.address, static_cast<std::size_t>(source.stride), source.bytes,
                            source.count});
      return;
    }
    for (std::size_t run = 0; run < source.count; ++run) {
      copy_run(destination.at(run), source.at(run), source.bytes);
    }
  };
  for_each_runs(layout_slice_of(packing ? from : to), packing ? to.address : from.address,
                copy_runs);
  return stream;
}

}  // namespace weft::datatype
