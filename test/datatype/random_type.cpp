#include "datatype/random_type.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "datatype/constructors.hpp"
#include "datatype/fixture.hpp"

namespace weft::test {
namespace {

using datatype::Block;

// Past this many entries, a type is wrapped no further.
constexpr std::size_t most_entries = 400;

void place(Model& whole, const Model& part, std::int64_t displacement, std::int64_t length = 1) {
  for (std::int64_t index = 0; index < length; ++index) {
    const std::int64_t at = displacement + index * part.extent();
    const bool first = whole.entries.empty() && !whole.has_markers;
    const bool counts = part.has_markers || (!whole.has_markers && !part.entries.empty());
    if (counts) {
      const bool replace = first || part.has_markers != whole.has_markers;
      whole.lower = replace ? part.lower + at : std::min(whole.lower, part.lower + at);
      whole.upper = replace ? part.upper + at : std::max(whole.upper, part.upper + at);
      whole.has_markers = part.has_markers;
    }
    for (const Model::Entry& entry : part.entries) {
      whole.entries.push_back({entry.displacement + at, entry.bytes});
    }
  }
}

void mark(Model& model, std::int64_t lower, std::int64_t extent) {
  model.lower = lower;
  model.upper = lower + extent;
  model.has_markers = true;
}

Model basic(Random& random) {
  datatype::Type& type = named(random.one_of(std::array{
      MPI_CHAR, MPI_SHORT, MPI_INT, MPI_FLOAT, MPI_DOUBLE, MPI_LONG_DOUBLE, MPI_SHORT_INT}));
  if (type.handle() == MPI_SHORT_INT) {
    return {type.shared_from_this(), {{0, 2}, {4, 4}}, 0, 8};
  }
  const auto bytes = static_cast<std::int64_t>(type.size());
  return {type.shared_from_this(), {{0, bytes}}, 0, bytes};
}

// Mostly not zero, so that most types have data.
std::int64_t small_count(Random& random) {
  return random.between(0, 30) == 0 ? 0 : random.between(1, 4);
}

Model strided(Random& random, const Model& old) {
  const std::int64_t count = small_count(random);
  const std::int64_t length = small_count(random);
  const std::int64_t stride = (length + random.between(0, 2)) * random.one_of(std::array{1, 1, -1});
  const std::int64_t odd_bytes = random.one_of(std::array{0, 0, 0, 1, 2, 4});
  Model model;
  for (std::int64_t block = 0; block < count; ++block) {
    place(model, old, block * (stride * old.extent() + odd_bytes), length);
  }
  model.type =
      committed(odd_bytes == 0 ? datatype::vector(count, length, stride, *old.type)
                               : datatype::hvector(count, length, stride * old.extent() + odd_bytes,
                                                   *old.type));
  return model;
}

Model irregular(Random& random, const Model& old) {
  std::vector<Block> blocks(random.between(0, old.entries.size() < 8 ? 60 : 5));
  std::int64_t next = random.between(-10, 10);
  for (Block& block : blocks) {
    block = {random.between(0, 2), next};
    next += block.length + random.between(0, 2);
  }
  if (blocks.size() > 2 && random.between(0, 1) == 0) {
    std::swap(blocks.front(), blocks[blocks.size() / 2]);
  }
  Model model;
  for (const Block& block : blocks) {
    place(model, old, block.displacement * old.extent(), block.length);
  }
  model.type = committed(datatype::indexed(blocks, *old.type));
  return model;
}

Model record(Random& random, int depth) {
  std::vector<Model> parts(random.between(1, 3));
  std::vector<datatype::Member> members;
  Model model;
  std::int64_t next = random.between(-4, 4) * 4;
  for (Model& part : parts) {
    part = random_type(random, static_cast<int>(random.between(0, depth - 1)));
    const std::int64_t length = small_count(random);
    members.push_back({{length, next}, part.type.get()});
    place(model, part, next, length);
    next += length * std::abs(part.extent()) + random.one_of(std::array{0, 0, 3, 8});
  }
  std::int64_t alignment = 1;
  for (const Model::Entry& entry : model.entries) {
    alignment = std::max(alignment, entry.bytes);
  }
  while (!model.has_markers && model.extent() % alignment != 0) {
    ++model.upper;
  }
  model.type = committed(datatype::structure(members));
  return model;
}

Model resized(Random& random, const Model& old) {
  const std::int64_t lower = random.between(-8, 8);
  const std::int64_t extent = random.one_of(
      std::array{old.extent() + 4, 2 * old.extent(), -old.extent(), random.between(0, 16)});
  Model model = old;
  mark(model, lower, extent);
  model.type = committed(datatype::resized(*old.type, lower, extent));
  return model;
}

// The entries of an array for which `selected(axis, index)` holds on every axis.
template <class Dimension, class Selected>
Model array_part(const std::vector<Dimension>& dimensions, int order, const Model& old,
                 const Selected& selected) {
  std::int64_t entries = 1;
  for (const Dimension& dimension : dimensions) {
    entries *= dimension.size;
  }
  Model model;
  for (std::int64_t entry = 0; entry < entries; ++entry) {
    bool inside = true;
    std::int64_t rest = entry;
    for (std::size_t step = 0; step < dimensions.size(); ++step) {
      const std::size_t axis = order == MPI_ORDER_FORTRAN ? step : dimensions.size() - 1 - step;
      inside = inside && selected(axis, rest % dimensions[axis].size);
      rest /= dimensions[axis].size;
    }
    place(model, old, entry * old.extent(), inside ? 1 : 0);
  }
  mark(model, 0, entries * old.extent());
  return model;
}

Model subarray(Random& random, const Model& old, int order) {
  std::vector<datatype::SubarrayDimension> dimensions(random.between(1, 3));
  for (auto& [size, subsize, start] : dimensions) {
    size = random.between(1, 4);
    subsize = random.between(1, size);
    start = random.between(0, size - subsize);
  }
  Model model = array_part(dimensions, order, old, [&](std::size_t axis, std::int64_t index) {
    return index >= dimensions[axis].start &&
           index < dimensions[axis].start + dimensions[axis].subsize;
  });
  model.type = committed(datatype::subarray(dimensions, order, *old.type));
  return model;
}

std::int64_t owner(const datatype::DarrayDimension& dimension, std::int64_t index) {
  const auto [size, distribution, block_size, processes] = dimension;
  if (distribution == MPI_DISTRIBUTE_NONE) {
    return 0;
  }
  if (block_size != MPI_DISTRIBUTE_DFLT_DARG) {
    return index / block_size % processes;
  }
  return distribution == MPI_DISTRIBUTE_CYCLIC ? index % processes
                                               : index / ((size + processes - 1) / processes);
}

Model darray(Random& random, const Model& old, int order) {
  std::vector<datatype::DarrayDimension> dimensions(random.between(1, 2));
  std::vector<std::int64_t> coordinates;
  int ranks = 1;
  int rank = 0;
  for (auto& [size, distribution, block_size, processes] : dimensions) {
    size = random.between(1, 11);
    distribution = random.one_of(
        std::array<int, 3>{MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC});
    processes = distribution == MPI_DISTRIBUTE_NONE ? 1 : static_cast<int>(random.between(1, 3));
    const std::int64_t least = distribution == MPI_DISTRIBUTE_BLOCK ? size / processes + 1 : 1;
    block_size = static_cast<int>(random.between(0, 1) == 0 ? std::int64_t{MPI_DISTRIBUTE_DFLT_DARG}
                                                            : least + random.between(0, 2));
    coordinates.push_back(random.between(0, processes - 1));
    ranks *= processes;
    rank = rank * processes + static_cast<int>(coordinates.back());
  }
  Model model = array_part(dimensions, order, old, [&](std::size_t axis, std::int64_t index) {
    return owner(dimensions[axis], index) == coordinates[axis];
  });
  model.type = committed(datatype::darray(ranks, rank, dimensions, order, *old.type));
  return model;
}

Model contiguous(Random& random, const Model& old) {
  const std::int64_t count = old.entries.size() == 1 ? random.between(1, 100) : small_count(random);
  Model model;
  place(model, old, 0, count);
  model.type = committed(datatype::contiguous(count, *old.type));
  return model;
}

}  // namespace

std::vector<std::int64_t> Model::byte_positions(std::int64_t count) const {
  std::vector<std::int64_t> positions;
  for (std::int64_t element = 0; element < count; ++element) {
    for (const Entry& entry : entries) {
      for (std::int64_t byte = 0; byte < entry.bytes; ++byte) {
        positions.push_back(element * extent() + entry.displacement + byte);
      }
    }
  }
  return positions;
}

Model random_type(Random& random, int depth) {
  if (depth == 0) {
    return basic(random);
  }
  Model old = random_type(random, depth - 1);
  if (old.entries.size() > most_entries) {
    return old;
  }
  const int order = random.one_of(std::array<int, 2>{MPI_ORDER_C, MPI_ORDER_FORTRAN});
  switch (random.between(0, 7)) {
    case 0:
      return contiguous(random, old);
    case 1:
      return irregular(random, old);
    case 2:
      return record(random, depth);
    case 3:
      return resized(random, old);
    case 4:
      return subarray(random, old, order);
    case 5:
      return darray(random, old, order);
    default:
      return strided(random, old);
  }
}

}  // namespace weft::test
