#include "mpi/io/access.hpp"

#include <algorithm>
#include <utility>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "datatype/layout.hpp"
#include "datatype/shape.hpp"

namespace weft::io {
namespace {

constexpr std::size_t converted_batch_bytes = 4 * base::mebibyte;

}  // namespace

Access::Access(Direction direction, UserData data, std::shared_ptr<const View> view)
    : direction_{direction}, data_{std::move(data)}, view_{std::move(view)} {
  if (data_.packed.bytes == 0 || (view_->empty() && direction == Direction::read)) {
    return;
  }
  data_.packed = datatype::simplified(std::move(data_.packed));
  stored_bytes_ = data_.packed.bytes;

  const Datarep& datarep = view_->datarep();
  const datatype::Type& unit = unit_of(*data_.type);
  const std::size_t stored_unit_bytes = datarep.size_in_file(unit);
  if (datarep.converts(direction)) {
    // A user's function is passed the type's handle, which the program may have freed by then.
    data_.type = data_.type->retain_handle();
    stored_unit_bytes_ = stored_unit_bytes;
    stored_bytes_ = datatype::checked_product(static_cast<Offset>(stored_bytes_ / unit.size()),
                                              static_cast<Offset>(stored_unit_bytes));
  } else if (stored_unit_bytes != unit.size()) {
    base::fail(
        MPI_ERR_CONVERSION,
        R"("{}" gives {} bytes of memory {} in the file, but has no function to convert them)",
        datarep.name(), unit.size(), stored_unit_bytes);
  }
}

void Access::set_position(Offset position) {
  if (view_) {
    extents_ = view_->extents_at(position, stored_bytes_);
  }
}

void Access::end() {
  stored_done_ = extents_.bytes();
  batch_ = {.direction = direction_};
  converted_ = {};
}

base::Task<> Access::open_batch(IoModule& io_module) {
  if (!converts()) {
    batch_ = {direction_, extents_, data_.packed};
    co_return;
  }
  const std::size_t units = std::max<std::size_t>(converted_batch_bytes / stored_unit_bytes_, 1);
  const std::size_t bytes = std::min(units * stored_unit_bytes_, stored_bytes_ - stored_done_);
  converted_ = io_module.acquire_buffer(bytes);
  batch_ = {direction_, extents_.slice(stored_done_, bytes), converted_.buffer};
  if (direction_ == Direction::write) {
    co_await convert(bytes);
  }
}

base::Task<> Access::close_batch(std::size_t moved) {
  if (converts()) {
    if (direction_ == Direction::read && moved >= stored_unit_bytes_) {
      co_await convert(moved - moved % stored_unit_bytes_);
    }
    bytes_done_ += moved / stored_unit_bytes_ * unit_of(*data_.type).size();
  } else {
    bytes_done_ += moved;
  }
  stored_done_ += moved;
  if (moved < batch_.data.bytes || finished()) {
    end();
  }
}

base::Task<> Access::convert(std::size_t stored_bytes) const {
  return view_->datarep().convert(direction_, data_, stored_done_ / stored_unit_bytes_,
                                  stored_bytes / stored_unit_bytes_,
                                  converted_.buffer.slice(0, stored_bytes));
}

}  // namespace weft::io
