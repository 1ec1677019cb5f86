#include "datatype/type.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/error.hpp"

namespace weft::datatype {
namespace {

constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();

// The most elements whose size, displacements and span all fit 63 bits.
std::int64_t count_limit_of(const TypeMap& map) {
  if (!map.has_data()) {
    return largest;
  }
  const std::int64_t by_size = largest / static_cast<std::int64_t>(map.data.bytes());
  const std::int64_t step = std::abs(map.bounds.extent());
  const std::int64_t reach = std::max(
      {std::abs(map.true_bounds.lower), std::abs(map.true_bounds.upper), map.true_bounds.extent()});
  return step == 0 ? by_size : std::min(by_size, (largest - reach) / step + 1);
}

}  // namespace

Type::Type(TypeMap map, Contents contents)
    : size_{map.data.bytes()},
      count_limit_{static_cast<std::uint64_t>(count_limit_of(map))},
      first_displacement_{map.data.displacement},
      leading_run_bytes_{map.data.is_run() ? size_ : 0},
      map_{std::move(map)},
      contents_{std::move(contents)} {
  if (map_.nesting > nesting_limit) {
    base::fail(MPI_ERR_TYPE, "datatypes may be nested at most {} deep", nesting_limit);
  }
  StridedBlock elements = repeat(map_.data, count_limit_, extent());
  if (map_.has_data() && !elements.is_run()) {
    layout_ = std::make_shared<const Layout>(std::vector{std::move(elements)});
  }
}

std::shared_ptr<const Type> Type::retain_handle() const {
  std::shared_ptr<const Type> retained = retained_.lock();
  if (!retained) {
    // Retained handles have a count of their own, and together hold one reference to the type.
    retained = {std::make_shared<std::shared_ptr<const Type>>(shared_from_this()), this};
    retained_ = retained;
  }
  return retained;
}

void Type::throw_invalid_count(std::int64_t count) const {
  if (count < 0) {
    base::fail(MPI_ERR_COUNT, "the count is negative ({})", count);
  }
  base::fail(MPI_ERR_COUNT, "{} elements of size {} and extent {} would exceed 2^63 bytes", count,
             size_, extent());
}

void Type::throw_invalid_buffer() const {
  if (!committed_) {
    base::fail(MPI_ERR_TYPE, "the datatype is not committed; call MPI_Type_commit first");
  }
  base::fail(MPI_ERR_BUFFER, "the buffer is null, or MPI_IN_PLACE where that is not allowed");
}

}  // namespace weft::datatype
