// Contiguous temporary memory, seen as a Buffer.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "datatype/buffer.hpp"
#include "gpu/block_cache.hpp"

namespace weft::datatype {

class Scratch {
 public:
  Scratch() = default;

  static Scratch on_host(std::size_t bytes);

  // Host memory for staging `data`: pinned if that is device memory and `bytes` is moderate.
  static Scratch on_host_for(const Buffer& data, std::size_t bytes);

  // Empty when the GPU is too full.
  static std::optional<Scratch> on_device(gpu::Context& context, std::size_t bytes);

  // In the same kind of memory as `data`, or on the host when its GPU is too full.
  static Scratch like(const Buffer& data, std::size_t bytes);

  const Buffer& buffer() const { return buffer_; }

 private:
  struct FreeHost {
    std::size_t bytes;
    void operator()(std::byte* memory) const;
  };

  Buffer buffer_;
  std::unique_ptr<std::byte, FreeHost> host_;
  gpu::Block block_;
};

}  // namespace weft::datatype
