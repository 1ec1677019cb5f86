#include "datatype/kernels.hpp"

#include <algorithm>
#include <array>

#include "base/bytes.hpp"
#include "datatype/copy_kernel.hpp"
#include "datatype/kernel_list.hpp"
#include "gpu/context.hpp"

namespace weft::datatype {

// In a source file that the build writes. Null in a host-only build.
extern const void* const kernel_image;

namespace {

#define WEFT_NAME(name, Arguments, body) "weft_" #name,
constexpr std::array names{WEFT_FOR_EACH_KERNEL(WEFT_NAME)};

// A copy has whole warps, so that their accesses stay coalesced.
constexpr std::size_t warp_threads = 32;

std::size_t lanes_for(std::size_t bytes) {
  return base::round_up(base::divide_up(bytes, copy_loads_in_flight * sizeof(Vector)),
                        warp_threads);
}

void launch_batch(gpu::Stream& stream, std::span<const DeviceCopy> copies) {
  CopyBatch batch{};
  for (std::size_t index = 0; index < copies.size(); ++index) {
    const DeviceCopy& copy = copies[index];
    batch.copies[index] = {copy.to, copy.from, copy.bytes, lanes_for(copy.bytes)};
    batch.lanes += batch.copies[index].lanes;
  }
  if (batch.lanes != 0) {
    stream.launch(id_of(Kernel::copy_batch), batch.lanes, batch);
  }
}

}  // namespace

const gpu::KernelSet& kernels() {
  static const gpu::KernelSet set{kernel_image, names};
  return set;
}

void enqueue_copies(gpu::Stream& stream, std::span<const DeviceCopy> copies) {
  if (!stream.context().has_kernels()) {
    for (const DeviceCopy& copy : copies) {
      if (copy.bytes != 0) {
        stream.copy(copy.to, copy.from, copy.bytes);
      }
    }
    return;
  }
  while (!copies.empty()) {
    const std::size_t count = std::min(copies.size(), most_batched_copies);
    launch_batch(stream, copies.first(count));
    copies = copies.subspan(count);
  }
}

}  // namespace weft::datatype
