// Copies that the device engine makes. The context has its kernels, and they can reach all the
// memory: its own GPU's, a mapping of a peer's, or pinned host memory.
#pragma once

#include <cstddef>
#include <span>

#include "base/async/task.hpp"
#include "base/bytes.hpp"
#include "datatype/buffer.hpp"
#include "gpu/engine/device_engine.hpp"

namespace weft::datatype {

// The buffers are not empty, and at most one has a layout.
base::Task<> kernel_copy(gpu::Context& context, const Buffer& to, const Buffer& from,
                         gpu::Turn turn = {});

// Reads `from`, which is not empty, only once. There are at most Reducer::operand_limit places.
gpu::Step multicast_step(std::span<std::byte* const> to, base::Bytes from);

}  // namespace weft::datatype
