#include "mpi/device/mix/layout.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace weft::test::mix {
namespace {

// More would take long to model.
constexpr std::size_t most_runs = 50'000;

std::size_t random_divisor(Random& random, std::size_t number) {
  std::size_t divisor = random.size(1, std::min<std::size_t>(number, 4096));
  while (number % divisor != 0) {
    --divisor;
  }
  return divisor;
}

}  // namespace

MPI_Datatype Payload::element_type() const {
  if (element_bytes == 1) {
    return MPI_BYTE;
  }
  return element_bytes == 4 ? MPI_UINT32_T : MPI_UINT64_T;
}

Payload random_payload(Random& random, std::size_t bytes) {
  const auto element_bytes = random.among<std::size_t>({1, 1, 4, 4, 8});
  return {element_bytes, std::max<std::size_t>(bytes / element_bytes, 1)};
}

Layout::Layout(Random& random, const Payload& payload) : payload_{payload} {
  const std::size_t block = random_divisor(random, payload.elements);
  const bool has_few_blocks = payload.elements / block <= most_runs;
  const int shape = random.below(8);
  if (shape == 0 && has_few_blocks) {
    make_vector(random, block);
  } else if (shape == 1 && has_few_blocks) {
    make_subarray(random, block);
  } else if (shape == 2) {
    make_indexed(random);
  } else {
    type_ = payload.element_type();
    count_ = static_cast<int>(payload.elements);
    runs_ = {{0, payload.elements}};
  }
  MPI_Type_commit(&type_);
  for (const Run& run : runs_) {
    end_ = std::max(end_, run.start + run.length);
  }
}

Layout::~Layout() {
  if (type_ != payload_.element_type()) {
    MPI_Type_free(&type_);
  }
}

std::size_t Layout::span_bytes() const {
  return end_ * payload_.element_bytes;
}

void Layout::unpack(base::Bytes packed, base::MutableBytes buffer) const {
  const std::byte* next = packed.data();
  for (const Run& run : runs_) {
    const std::size_t bytes = run.length * payload_.element_bytes;
    std::memcpy(buffer.data() + run.start * payload_.element_bytes, next, bytes);
    next += bytes;
  }
}

void Layout::make_vector(Random& random, std::size_t block) {
  const std::size_t blocks = payload_.elements / block;
  const std::size_t stride = block + random.between(1, 8);
  for (std::size_t index = 0; index < blocks; ++index) {
    runs_.push_back({index * stride, block});
  }
  MPI_Type_vector(static_cast<int>(blocks), static_cast<int>(block), static_cast<int>(stride),
                  payload_.element_type(), &type_);
}

void Layout::make_subarray(Random& random, std::size_t columns) {
  const std::size_t rows = random_divisor(random, payload_.elements / columns);
  const std::size_t planes = payload_.elements / columns / rows;
  const std::array shape{static_cast<int>(planes), static_cast<int>(rows),
                         static_cast<int>(columns)};
  const std::array starts{0, random.below(2), random.below(3)};
  const std::array whole{shape[0] + 1, shape[1] + starts[1], shape[2] + 2};
  for (std::size_t plane = 0; plane < planes; ++plane) {
    for (std::size_t row = 0; row < rows; ++row) {
      runs_.push_back({(plane * whole[1] + starts[1] + row) * whole[2] + starts[2], columns});
    }
  }
  MPI_Type_create_subarray(3, whole.data(), shape.data(), starts.data(), MPI_ORDER_C,
                           payload_.element_type(), &type_);
}

void Layout::make_indexed(Random& random) {
  const std::size_t longest = 2 * payload_.elements / most_runs + random.size(1, 64);
  std::size_t start = 0;
  for (std::size_t left = payload_.elements; left > 0;) {
    start += random.between(0, 4);
    runs_.push_back({start, std::min(left, random.between(1, longest))});
    start += runs_.back().length;
    left -= runs_.back().length;
  }
  if (random.one_in(2)) {
    random.shuffle(runs_);
  }
  std::vector<int> lengths;
  std::vector<int> starts;
  for (const Run& run : runs_) {
    lengths.push_back(static_cast<int>(run.length));
    starts.push_back(static_cast<int>(run.start));
  }
  MPI_Type_indexed(static_cast<int>(runs_.size()), lengths.data(), starts.data(),
                   payload_.element_type(), &type_);
}

}  // namespace weft::test::mix
