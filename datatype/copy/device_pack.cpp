#include "datatype/copy/device_pack.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "datatype/copy/pack_kernel.hpp"
#include "datatype/kernel_list.hpp"
#include "datatype/walk.hpp"
#include "gpu/allocation.hpp"
#include "gpu/context.hpp"

namespace weft::datatype {
namespace {

// A copy engine is slow on narrower rows. On wider ones it is as quick as a kernel, and needs no
// context switch on a time-sliced GPU.
constexpr std::size_t narrowest_engine_row = 256;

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
  return !block.inner && block.unit_bytes >= narrowest_engine_row &&
         is_valid_pitch(block.stride, block.unit_bytes);
}

// Equally spaced blocks over MPI_BOTTOM may each be an allocation, and would take a copy each.
bool rows_share_an_allocation(const LayoutSlice& slice, std::byte* packed,
                              const gpu::Driver& driver) {
  bool shared = true;
  for_each_runs(slice, packed, [&](const Runs& rows, const Runs& /*packed*/) {
    if (rows.count > 1) {
      const auto reach = static_cast<std::size_t>(rows.at(rows.count - 1) - rows.address);
      shared = gpu::in_one_allocation(driver, {rows.address, reach + rows.bytes});
    }
  });
  return shared;
}

bool fits_arguments(const LayoutSlice& slice) {
  std::size_t blocks = 0;
  for (const StridedBlock& block : slice.blocks) {
    blocks += 1 + (block.inner ? block.inner->tree_size() : 0);
    if (blocks > most_inline_blocks) {
      return false;
    }
  }
  return true;
}

// A LayoutSlice's tree as the array that the kernel reads. A layout that recurs is stored once.
class Table {
 public:
  explicit Table(const LayoutSlice& slice) : slice_{slice} { add(slice.blocks); }

  std::span<const FlatBlock> blocks() const { return blocks_; }

  PackArgs args(std::byte* packed, bool packing) const {
    const std::uint64_t bits = alignment_bits_ | address_bits(slice_.origin) |
                               address_bits(packed) | slice_.offset | slice_.bytes | sizeof(Vector);
    return {.origin = slice_.origin,
            .packed = packed,
            .offset = slice_.offset,
            .bytes = slice_.bytes,
            .root_blocks = static_cast<std::uint32_t>(slice_.blocks.size()),
            .word_bytes = static_cast<std::uint32_t>(bits & (0 - bits)),
            .packing = packing};
  }

 private:
  std::uint32_t add(std::span<const StridedBlock> blocks) {
    const std::size_t first = blocks_.size();
    if (first + blocks.size() > std::numeric_limits<std::uint32_t>::max()) {
      base::fail(MPI_ERR_TYPE, "a datatype of over 2^32 irregular blocks cannot be used on a GPU");
    }
    blocks_.resize(first + blocks.size());
    for (std::size_t index = 0; index < blocks.size(); ++index) {
      const FlatBlock flat = flatten(blocks[index]);
      blocks_[first + index] = flat;
    }
    return static_cast<std::uint32_t>(first);
  }

  FlatBlock flatten(const StridedBlock& block) {
    alignment_bits_ |= block.start | block.unit_bytes |
                       static_cast<std::uint64_t>(block.displacement | block.stride);
    FlatBlock flat{block.start, block.displacement, block.stride, block.unit_bytes};
    if (block.inner) {
      flat.first_inner = position_of(*block.inner);
      flat.inner_blocks = static_cast<std::uint32_t>(block.inner->blocks().size());
    }
    return flat;
  }

  std::uint32_t position_of(const Layout& layout) {
    if (const auto known = positions_.find(&layout); known != positions_.end()) {
      return known->second;
    }
    const std::uint32_t position = add(layout.blocks());
    positions_.emplace(&layout, position);
    return position;
  }

  LayoutSlice slice_;
  std::vector<FlatBlock> blocks_;
  std::unordered_map<const Layout*, std::uint32_t> positions_;
  std::uint64_t alignment_bits_ = 0;
};

std::size_t threads_for(const PackArgs& args) {
  return base::divide_up(args.bytes, sizeof(Vector));
}

}  // namespace

DevicePack::DevicePack(const Buffer& to, const Buffer& from)
    : packing_{to.contiguous()},
      uploading_{from.device == nullptr},
      slice_{layout_slice_of(packing_ ? from : to)},
      packed_{packing_ ? to.address : from.address},
      method_{packing_ ? choose_method(from, to) : choose_method(to, from)} {}

DevicePack::Method DevicePack::choose_method(const Buffer& laid_out, const Buffer& packed) const {
  if (slice_.blocks.empty() || !laid_out.device->has_kernels() ||
      (packed.device == nullptr && is_wide_rows(slice_) &&
       rows_share_an_allocation(slice_, packed_, laid_out.device->driver()))) {
    return Method::copy_engine;
  }
  return fits_arguments(slice_) ? Method::kernel : Method::kernel_with_table;
}

void DevicePack::enqueue(gpu::Stream& stream) const {
  if (method_ == Method::copy_engine) {
    enqueue_on_copy_engine(stream);
    return;
  }
  const Table table{slice_};
  InlinePack arguments{table.args(packed_, packing_)};
  std::copy(table.blocks().begin(), table.blocks().end(), std::begin(arguments.blocks));
  stream.launch(id_of(Kernel::pack_inline), threads_for(arguments.args), arguments);
}

void DevicePack::enqueue_on_copy_engine(gpu::Stream& stream) const {
  for_each_runs(slice_, packed_, [&](const Runs& laid_out, const Runs& packed) {
    const Runs& to = packing_ ? packed : laid_out;
    const Runs& from = packing_ ? laid_out : packed;
    if (from.count > 1 && is_valid_pitch(laid_out.stride, from.bytes)) {
      stream.copy(gpu::Rows{to.address, static_cast<std::size_t>(to.stride), from.address,
                            static_cast<std::size_t>(from.stride), from.bytes, from.count});
      return;
    }
    for (std::size_t run = 0; run < from.count; ++run) {
      if (uploading_) {
        stream.upload(to.at(run), from.at(run), from.bytes);
      } else {
        stream.copy(to.at(run), from.at(run), from.bytes);
      }
    }
  });
}

base::Task<> DevicePack::run_with_table(gpu::Stream& stream) const {
  const Table table{slice_};
  const base::Bytes bytes = std::as_bytes(table.blocks());
  const gpu::Block pinned = stream.context().pinned_block(bytes.size());
  base::copy_bytes(pinned.get(), bytes);

  // If the GPU is too full to hold the table, the kernel reads it across the bus.
  const gpu::Block on_device = stream.context().device_block(bytes.size());
  if (on_device) {
    stream.copy(on_device.get(), pinned.get(), bytes.size());
  }
  const std::byte* blocks = on_device ? on_device.get() : pinned.get();
  const TablePack arguments{table.args(packed_, packing_),
                            reinterpret_cast<const FlatBlock*>(blocks)};
  stream.launch(id_of(Kernel::pack_with_table), threads_for(arguments.args), arguments);
  co_await stream.finish();
}

FlatPack flat_pack(const Buffer& laid_out, std::byte* packed, bool packing) {
  const Table table{layout_slice_of(laid_out)};
  return {table.args(packed, packing), {table.blocks().begin(), table.blocks().end()}};
}

}  // namespace weft::datatype
