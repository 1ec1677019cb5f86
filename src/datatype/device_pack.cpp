#include "datatype/device_pack.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "datatype/kernel_list.hpp"
#include "datatype/pack_kernel.hpp"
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

bool is_wide_rows(const Window& window) {
  if (window.pieces.size() != 1) {
    return false;
  }
  const Piece& piece = window.pieces.front();
  return !piece.inner && piece.unit_bytes >= narrowest_engine_row &&
         is_valid_pitch(piece.stride, piece.unit_bytes);
}

// Equally spaced blocks over MPI_BOTTOM may each be an allocation, and would take a copy each.
bool rows_share_an_allocation(const Window& window, std::byte* packed, const gpu::Driver& driver) {
  bool shared = true;
  for_each_runs(window, packed, [&](const Runs& rows, const Runs& /*packed*/) {
    if (rows.count > 1) {
      const auto reach = static_cast<std::size_t>(rows.at(rows.count - 1) - rows.address);
      shared = reach + rows.bytes <= gpu::bytes_left_in_allocation(driver, rows.address);
    }
  });
  return shared;
}

bool fits_arguments(const Window& window) {
  std::size_t pieces = 0;
  for (const Piece& piece : window.pieces) {
    pieces += 1 + (piece.inner ? piece.inner->tree_size() : 0);
    if (pieces > most_inline_pieces) {
      return false;
    }
  }
  return true;
}

// A window's tree as the array that the kernel reads. A layout that recurs is stored once.
class Table {
 public:
  explicit Table(const Window& window) : window_{window} { add(window.pieces); }

  std::span<const FlatPiece> pieces() const { return pieces_; }

  PackJob job(std::byte* packed, bool packing) const {
    const std::uint64_t bits = alignment_bits_ | address_bits(window_.origin) |
                               address_bits(packed) | window_.offset | window_.bytes |
                               sizeof(Vector);
    return {.origin = window_.origin,
            .packed = packed,
            .offset = window_.offset,
            .bytes = window_.bytes,
            .root_pieces = static_cast<std::uint32_t>(window_.pieces.size()),
            .word_bytes = static_cast<std::uint32_t>(bits & (0 - bits)),
            .packing = packing};
  }

 private:
  std::uint32_t add(std::span<const Piece> pieces) {
    const std::size_t first = pieces_.size();
    if (first + pieces.size() > std::numeric_limits<std::uint32_t>::max()) {
      base::fail(MPI_ERR_TYPE, "a datatype of over 2^32 irregular blocks cannot be used on a GPU");
    }
    pieces_.resize(first + pieces.size());
    for (std::size_t index = 0; index < pieces.size(); ++index) {
      const FlatPiece flat = flatten(pieces[index]);
      pieces_[first + index] = flat;
    }
    return static_cast<std::uint32_t>(first);
  }

  FlatPiece flatten(const Piece& piece) {
    alignment_bits_ |= piece.start | piece.unit_bytes |
                       static_cast<std::uint64_t>(piece.displacement | piece.stride);
    FlatPiece flat{piece.start, piece.displacement, piece.stride, piece.unit_bytes};
    if (piece.inner) {
      flat.first_inner = position_of(*piece.inner);
      flat.inner_pieces = static_cast<std::uint32_t>(piece.inner->pieces().size());
    }
    return flat;
  }

  std::uint32_t position_of(const Layout& layout) {
    if (const auto known = positions_.find(&layout); known != positions_.end()) {
      return known->second;
    }
    const std::uint32_t position = add(layout.pieces());
    positions_.emplace(&layout, position);
    return position;
  }

  Window window_;
  std::vector<FlatPiece> pieces_;
  std::unordered_map<const Layout*, std::uint32_t> positions_;
  std::uint64_t alignment_bits_ = 0;
};

std::size_t threads_for(const PackJob& job) {
  return base::divide_up(job.bytes, sizeof(Vector));
}

}  // namespace

DevicePack::DevicePack(const Buffer& to, const Buffer& from)
    : packing_{to.contiguous()},
      uploading_{from.device == nullptr},
      window_{window_of(packing_ ? from : to)},
      packed_{packing_ ? to.address : from.address},
      method_{packing_ ? choose_method(from, to) : choose_method(to, from)} {}

DevicePack::Method DevicePack::choose_method(const Buffer& laid_out, const Buffer& packed) const {
  if (window_.pieces.empty() || !laid_out.device->has_kernels() ||
      (packed.device == nullptr && is_wide_rows(window_) &&
       rows_share_an_allocation(window_, packed_, laid_out.device->driver()))) {
    return Method::copy_engine;
  }
  return fits_arguments(window_) ? Method::kernel : Method::kernel_with_table;
}

void DevicePack::enqueue(gpu::Stream& stream) const {
  if (method_ == Method::copy_engine) {
    enqueue_on_copy_engine(stream);
    return;
  }
  const Table table{window_};
  InlinePack arguments{table.job(packed_, packing_)};
  std::copy(table.pieces().begin(), table.pieces().end(), std::begin(arguments.pieces));
  stream.launch(id_of(Kernel::pack_inline), threads_for(arguments.job), arguments);
}

void DevicePack::enqueue_on_copy_engine(gpu::Stream& stream) const {
  for_each_runs(window_, packed_, [&](const Runs& laid_out, const Runs& packed) {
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
  const Table table{window_};
  const base::Bytes bytes = std::as_bytes(table.pieces());
  const gpu::Block pinned = stream.context().pinned_block(bytes.size());
  base::copy_bytes(pinned.get(), bytes);

  // If the GPU is too full to hold the table, the kernel reads it across the bus.
  const gpu::Block on_device = stream.context().device_block(bytes.size());
  if (on_device) {
    stream.copy(on_device.get(), pinned.get(), bytes.size());
  }
  const std::byte* pieces = on_device ? on_device.get() : pinned.get();
  const TablePack arguments{table.job(packed_, packing_),
                            reinterpret_cast<const FlatPiece*>(pieces)};
  stream.launch(id_of(Kernel::pack_with_table), threads_for(arguments.job), arguments);
  co_await stream.finish();
}

FlatPack flat_pack(const Buffer& laid_out, std::byte* packed, bool packing) {
  const Table table{window_of(laid_out)};
  return {table.job(packed, packing), {table.pieces().begin(), table.pieces().end()}};
}

}  // namespace weft::datatype
