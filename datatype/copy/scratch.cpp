#include "datatype/copy/scratch.hpp"

#include <algorithm>
#include <utility>

#include "base/block_pool.hpp"
#include "base/bytes.hpp"
#include "gpu/context.hpp"

namespace weft::datatype {
namespace {

// Pinning costs more than a pipelined copy, so it pays only for blocks that a context keeps.
constexpr std::size_t largest_pinned_scratch = 8 * base::mebibyte;

// Even an empty scratch has an address of its own.
std::size_t capacity_for(std::size_t bytes) {
  return std::max<std::size_t>(bytes, 1);
}

}  // namespace

void Scratch::FreeHost::operator()(std::byte* memory) const {
  base::free_block(memory, bytes);
}

Scratch Scratch::on_host(std::size_t bytes) {
  const std::size_t capacity = capacity_for(bytes);
  Scratch scratch;
  scratch.host_ = {static_cast<std::byte*>(base::allocate_block(capacity)), FreeHost{capacity}};
  scratch.buffer_ = {.address = scratch.host_.get(), .bytes = bytes};
  return scratch;
}

Scratch Scratch::on_host_for(const Buffer& data, std::size_t bytes) {
  if (data.device == nullptr || bytes > largest_pinned_scratch) {
    return on_host(bytes);
  }
  Scratch scratch;
  scratch.block_ = data.device->pinned_block(capacity_for(bytes));
  scratch.buffer_ = {.address = scratch.block_.get(), .bytes = bytes, .pinned = true};
  return scratch;
}

std::optional<Scratch> Scratch::on_device(gpu::Context& context, std::size_t bytes) {
  Scratch scratch;
  scratch.block_ = context.device_block(capacity_for(bytes));
  if (!scratch.block_) {
    return std::nullopt;
  }
  scratch.buffer_ = {.address = scratch.block_.get(), .bytes = bytes, .device = &context};
  return scratch;
}

Scratch Scratch::like(const Buffer& data, std::size_t bytes) {
  if (data.device != nullptr) {
    if (std::optional<Scratch> scratch = on_device(*data.device, bytes)) {
      return std::move(*scratch);
    }
  }
  return on_host_for(data, bytes);
}

}  // namespace weft::datatype
