#include "mpi/io/file_type.hpp"

#include <memory>
#include <unordered_map>
#include <vector>

#include "datatype/constructors.hpp"

namespace weft::io {
namespace {

using datatype::SharedType;
using datatype::Type;
using datatype::TypeMap;

// Reads a constructor's arguments back in order, whether or not it was the large-count form.
class Arguments {
 public:
  explicit Arguments(const datatype::Contents& contents) : contents_{contents} {}

  int integer() { return contents_.integers[integers_++]; }
  std::int64_t number() { return is_large() ? large_count() : integer(); }
  std::int64_t address() { return is_large() ? large_count() : contents_.addresses[addresses_++]; }

 private:
  bool is_large() const { return !contents_.large_counts.empty(); }
  std::int64_t large_count() { return contents_.large_counts[large_counts_++]; }

  const datatype::Contents& contents_;
  std::size_t integers_ = 0;
  std::size_t addresses_ = 0;
  std::size_t large_counts_ = 0;
};

std::vector<datatype::Block> read_blocks(Arguments& arguments, int combiner) {
  const bool one_length =
      combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
  const bool in_elements =
      combiner == MPI_COMBINER_INDEXED || combiner == MPI_COMBINER_INDEXED_BLOCK;
  std::vector<datatype::Block> blocks(arguments.number());
  const std::int64_t common_length = one_length ? arguments.number() : 0;
  for (datatype::Block& block : blocks) {
    block.length = one_length ? common_length : arguments.number();
  }
  for (datatype::Block& block : blocks) {
    block.displacement = in_elements ? arguments.number() : arguments.address();
  }
  return blocks;
}

TypeMap resize_vector(Arguments& arguments, int combiner, const Type& old) {
  const std::int64_t count = arguments.number();
  const std::int64_t length = arguments.number();
  return combiner == MPI_COMBINER_VECTOR
             ? datatype::vector(count, length, arguments.number(), old)
             : datatype::hvector(count, length, arguments.address(), old);
}

TypeMap resize_subarray(Arguments& arguments, const Type& old) {
  using Dimension = datatype::SubarrayDimension;
  std::vector<Dimension> dimensions(arguments.integer());
  for (const auto field : {&Dimension::size, &Dimension::subsize, &Dimension::start}) {
    for (Dimension& dimension : dimensions) {
      dimension.*field = arguments.number();
    }
  }
  return datatype::subarray(dimensions, arguments.integer(), old);
}

TypeMap resize_darray(Arguments& arguments, const Type& old) {
  using Dimension = datatype::DarrayDimension;
  const int size = arguments.integer();
  const int rank = arguments.integer();
  std::vector<Dimension> dimensions(arguments.integer());
  for (Dimension& dimension : dimensions) {
    dimension.size = arguments.number();
  }
  for (const auto field :
       {&Dimension::distribution, &Dimension::block_size, &Dimension::processes}) {
    for (Dimension& dimension : dimensions) {
      dimension.*field = arguments.integer();
    }
  }
  return datatype::darray(size, rank, dimensions, arguments.integer(), old);
}

TypeMap resize_from_one_type(const datatype::Contents& contents, const Type& old) {
  Arguments arguments{contents};
  switch (contents.combiner) {
    case MPI_COMBINER_CONTIGUOUS:
      return datatype::contiguous(arguments.number(), old);
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
      return resize_vector(arguments, contents.combiner, old);
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
      return datatype::indexed(read_blocks(arguments, contents.combiner), old);
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_HINDEXED_BLOCK:
      return datatype::hindexed(read_blocks(arguments, contents.combiner), old);
    case MPI_COMBINER_SUBARRAY:
      return resize_subarray(arguments, old);
    case MPI_COMBINER_DARRAY:
      return resize_darray(arguments, old);
    case MPI_COMBINER_RESIZED: {
      const std::int64_t lower_bound = arguments.address();
      return datatype::resized(old, lower_bound, arguments.address());
    }
    default:
      return datatype::duplicate(old);
  }
}

class TypeResizer {
 public:
  explicit TypeResizer(const SizeOfBasicType& size_of) : size_of_{size_of} {}

  // A type that is used many times is resized once.
  const SharedType& resized_type(const Type& type) {
    SharedType& in_file = resized_types_[&type];
    if (!in_file) {
      in_file = std::make_shared<Type>(map_of(type), datatype::Contents{});
    }
    return in_file;
  }

 private:
  TypeMap map_of(const Type& type) {
    const datatype::Contents& contents = type.contents();
    if (contents.combiner == MPI_COMBINER_STRUCT) {
      return structure_of(contents);
    }
    if (contents.types.empty()) {
      return datatype::contiguous(size_of_predefined(type), *Type::predefined(MPI_BYTE));
    }
    return resize_from_one_type(contents, *resized_type(*contents.types.front()));
  }

  // Pairs and Fortran's kinds are made of basic types.
  std::int64_t size_of_predefined(const Type& type) {
    std::size_t bytes = type.map().signature.empty() ? size_of_(type) : 0;
    for (const datatype::Part& part : type.map().signature) {
      bytes += part.count * resized_type(*part.type)->size();
    }
    return static_cast<std::int64_t>(bytes);
  }

  TypeMap structure_of(const datatype::Contents& contents) {
    Arguments arguments{contents};
    std::vector<datatype::Member> members;
    for (const datatype::Block& block : read_blocks(arguments, MPI_COMBINER_STRUCT)) {
      members.push_back({block, resized_type(*contents.types[members.size()]).get()});
    }
    return datatype::structure(members);
  }

  const SizeOfBasicType& size_of_;
  std::unordered_map<const Type*, SharedType> resized_types_;
};

}  // namespace

SharedType with_sizes(const Type& type, const SizeOfBasicType& size_of) {
  SharedType in_file = TypeResizer{size_of}.resized_type(type);
  in_file->commit();
  return in_file;
}

}  // namespace weft::io
