// Moves bytes between a layout in device memory and a contiguous buffer that its GPU can reach.
#pragma once

#include <cstddef>
#include <vector>

#include "base/async/task.hpp"
#include "datatype/buffer.hpp"
#include "datatype/copy/pack_kernel.hpp"
#include "datatype/layout.hpp"

namespace weft::gpu {
class Stream;
}

namespace weft::datatype {

class DevicePack {
 public:
  // Exactly one of the two has a layout, which must outlive this object. They are not empty.
  DevicePack(const Buffer& to, const Buffer& from);

  // Whether the layout is too irregular to travel in a kernel's arguments.
  bool needs_table() const { return method_ == Method::kernel_with_table; }

  // For a layout that needs no table.
  void enqueue(gpu::Stream& stream) const;

  // For a layout that needs a table. It sends the GPU only the part that this copy uses.
  base::Task<> run_with_table(gpu::Stream& stream) const;

 private:
  enum class Method { copy_engine, kernel, kernel_with_table };

  Method choose_method(const Buffer& laid_out, const Buffer& packed) const;
  void enqueue_on_copy_engine(gpu::Stream& stream) const;

  bool packing_;
  bool uploading_;
  LayoutSlice slice_;
  std::byte* packed_;
  Method method_;
};

// What the pack kernel needs, for a caller that launches its own.
struct FlatPack {
  PackArgs args;
  std::vector<FlatBlock> blocks;
};

// `laid_out` is not empty, and is not contiguous even when simplified.
FlatPack flat_pack(const Buffer& laid_out, std::byte* packed, bool packing);

}  // namespace weft::datatype
