#include "datatype/kernels.hpp"

#include <algorithm>
#include <array>

#include "base/bytes.hpp"
#include "datatype/copy/copy_kernel.hpp"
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

// Beyond this, several loads in flight matter more: weft-bench latency --buffers device.
constexpr std::size_t largest_word_copy = 2 * base::mebibyte;

// False if the copy needs the general kernel.
bool launch_word_copy(gpu::Stream& stream, const DeviceCopy& copy) {
  const std::uintptr_t alignment = address_bits(copy.to) | address_bits(copy.from) | copy.bytes;
  const bool wide = alignment % sizeof(Vector) == 0;
  const std::size_t word_bytes = wide ? sizeof(Vector) : sizeof(std::uint32_t);
  if (copy.bytes == 0 || copy.bytes > largest_word_copy || alignment % word_bytes != 0) {
    return false;
  }
  const auto words = static_cast<std::uint32_t>(copy.bytes / word_bytes);
  stream.launch(id_of(wide ? Kernel::copy_vectors : Kernel::copy_words), words,
                WordCopy{copy.to, copy.from, words});
  return true;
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
  if (copies.size() == 1 && launch_word_copy(stream, copies.front())) {
    return;
  }
  while (!copies.empty()) {
    const std::size_t count = std::min(copies.size(), most_batched_copies);
    launch_batch(stream, copies.first(count));
    copies = copies.subspan(count);
  }
}

}  // namespace weft::datatype
