// The calls that make datatypes. Each notes its arguments for MPI_Type_get_contents.
#include <utility>
#include <vector>

#include "api/attributes.hpp"
#include "api/datatypes_entries.hpp"
#include "datatype/constructors.hpp"
#include "datatype/predefined.hpp"

namespace weft::api {
namespace {

using datatype::Type;
using Numbers = std::span<const MPI_Count>;

// A call's arguments, in order, each in the array for the C type that the program passed.
class ContentsBuilder {
 public:
  explicit ContentsBuilder(int combiner, Width width = Width::classic)
      : contents_{.combiner = combiner}, width_{width} {}

  ContentsBuilder& integers(std::span<const int> values) {
    return append(contents_.integers, values);
  }
  ContentsBuilder& integer(int value) { return integers({&value, 1}); }

  ContentsBuilder& numbers(Numbers values) {
    return width_ == Width::large ? append(contents_.large_counts, values)
                                  : append(contents_.integers, values);
  }
  ContentsBuilder& number(MPI_Count value) { return numbers({&value, 1}); }

  ContentsBuilder& addresses(Numbers values) {
    return append(width_ == Width::large ? contents_.large_counts : contents_.addresses, values);
  }
  ContentsBuilder& address(MPI_Count value) { return addresses({&value, 1}); }

  ContentsBuilder& type(Type& old) {
    contents_.types.push_back(old.shared_from_this());
    return *this;
  }

  MPI_Datatype make(datatype::TypeMap map) {
    return new_handle(std::make_shared<Type>(std::move(map), std::move(contents_)));
  }

 private:
  template <class Stored, class Given>
  ContentsBuilder& append(std::vector<Stored>& array, std::span<const Given> values) {
    array.insert(array.end(), values.begin(), values.end());
    return *this;
  }

  datatype::Contents contents_;
  Width width_;
};

std::vector<datatype::Block> blocks_at(Numbers displacements, MPI_Count length) {
  std::vector<datatype::Block> blocks;
  blocks.reserve(displacements.size());
  for (const MPI_Count displacement : displacements) {
    blocks.push_back({length, displacement});
  }
  return blocks;
}

std::vector<datatype::Block> blocks_at(Numbers displacements, Numbers lengths) {
  std::vector<datatype::Block> blocks = blocks_at(displacements, 0);
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    blocks[index].length = lengths[index];
  }
  return blocks;
}

// These types count as predefined, so the same arguments always give the same handle.
MPI_Datatype fortran_kind(int combiner, const std::vector<int>& arguments, MPI_Datatype model) {
  MPI_Datatype& handle = objects().fortran_kinds[{combiner, arguments}];
  if (handle == MPI_Datatype{}) {
    handle =
        ContentsBuilder{combiner}.integers(arguments).make(datatype::duplicate(to_type(model)));
    to_type(handle).commit();
  }
  return handle;
}

}  // namespace

MPI_Datatype type_contiguous(MPI_Count count, Type& oldtype, Width width) {
  ContentsBuilder builder{MPI_COMBINER_CONTIGUOUS, width};
  builder.number(count).type(oldtype);
  return builder.make(datatype::contiguous(count, oldtype));
}

MPI_Datatype type_vector(MPI_Count count, MPI_Count blocklength, MPI_Count stride, Type& oldtype,
                         Width width) {
  ContentsBuilder builder{MPI_COMBINER_VECTOR, width};
  builder.number(count).number(blocklength).number(stride).type(oldtype);
  return builder.make(datatype::vector(count, blocklength, stride, oldtype));
}

MPI_Datatype type_create_hvector(MPI_Count count, MPI_Count blocklength, MPI_Count stride,
                                 Type& oldtype, Width width) {
  ContentsBuilder builder{MPI_COMBINER_HVECTOR, width};
  builder.number(count).number(blocklength).address(stride).type(oldtype);
  return builder.make(datatype::hvector(count, blocklength, stride, oldtype));
}

MPI_Datatype type_indexed(Numbers array_of_blocklengths, Numbers array_of_displacements,
                          Type& oldtype, Width width) {
  const auto blocks = blocks_at(array_of_displacements, array_of_blocklengths);
  ContentsBuilder builder{MPI_COMBINER_INDEXED, width};
  builder.number(std::ssize(blocks)).numbers(array_of_blocklengths).numbers(array_of_displacements);
  return builder.type(oldtype).make(datatype::indexed(blocks, oldtype));
}

MPI_Datatype type_create_hindexed(Numbers array_of_blocklengths, Numbers array_of_displacements,
                                  Type& oldtype, Width width) {
  const auto blocks = blocks_at(array_of_displacements, array_of_blocklengths);
  ContentsBuilder builder{MPI_COMBINER_HINDEXED, width};
  builder.number(std::ssize(blocks))
      .numbers(array_of_blocklengths)
      .addresses(array_of_displacements);
  return builder.type(oldtype).make(datatype::hindexed(blocks, oldtype));
}

MPI_Datatype type_create_indexed_block(MPI_Count blocklength, Numbers array_of_displacements,
                                       Type& oldtype, Width width) {
  const auto blocks = blocks_at(array_of_displacements, blocklength);
  ContentsBuilder builder{MPI_COMBINER_INDEXED_BLOCK, width};
  builder.number(std::ssize(blocks)).number(blocklength).numbers(array_of_displacements);
  return builder.type(oldtype).make(datatype::indexed(blocks, oldtype));
}

MPI_Datatype type_create_hindexed_block(MPI_Count blocklength, Numbers array_of_displacements,
                                        Type& oldtype, Width width) {
  const auto blocks = blocks_at(array_of_displacements, blocklength);
  ContentsBuilder builder{MPI_COMBINER_HINDEXED_BLOCK, width};
  builder.number(std::ssize(blocks)).number(blocklength).addresses(array_of_displacements);
  return builder.type(oldtype).make(datatype::hindexed(blocks, oldtype));
}

MPI_Datatype type_create_struct(Numbers array_of_blocklengths, Numbers array_of_displacements,
                                std::span<const MPI_Datatype> array_of_types, Width width) {
  ContentsBuilder builder{MPI_COMBINER_STRUCT, width};
  builder.number(std::ssize(array_of_types))
      .numbers(array_of_blocklengths)
      .addresses(array_of_displacements);
  std::vector<datatype::Member> members;
  for (std::size_t index = 0; index < array_of_types.size(); ++index) {
    Type& type = to_type(array_of_types[index]);
    members.push_back({{array_of_blocklengths[index], array_of_displacements[index]}, &type});
    builder.type(type);
  }
  return builder.make(datatype::structure(members));
}

MPI_Datatype type_create_subarray(Numbers array_of_sizes, Numbers array_of_subsizes,
                                  Numbers array_of_starts, int order, Type& oldtype, Width width) {
  std::vector<datatype::SubarrayDimension> dimensions;
  for (std::size_t axis = 0; axis < array_of_sizes.size(); ++axis) {
    dimensions.push_back({array_of_sizes[axis], array_of_subsizes[axis], array_of_starts[axis]});
  }
  ContentsBuilder builder{MPI_COMBINER_SUBARRAY, width};
  builder.integer(static_cast<int>(dimensions.size()));
  builder.numbers(array_of_sizes).numbers(array_of_subsizes).numbers(array_of_starts);
  return builder.integer(order).type(oldtype).make(datatype::subarray(dimensions, order, oldtype));
}

MPI_Datatype type_create_darray(int size, int rank, Numbers array_of_gsizes,
                                std::span<const int> array_of_distribs,
                                std::span<const int> array_of_dargs,
                                std::span<const int> array_of_psizes, int order, Type& oldtype,
                                Width width) {
  std::vector<datatype::DarrayDimension> dimensions;
  for (std::size_t axis = 0; axis < array_of_gsizes.size(); ++axis) {
    dimensions.push_back({array_of_gsizes[axis], array_of_distribs[axis], array_of_dargs[axis],
                          array_of_psizes[axis]});
  }
  ContentsBuilder builder{MPI_COMBINER_DARRAY, width};
  builder.integer(size).integer(rank).integer(static_cast<int>(dimensions.size()));
  builder.numbers(array_of_gsizes).integers(array_of_distribs).integers(array_of_dargs);
  builder.integers(array_of_psizes).integer(order).type(oldtype);
  return builder.make(datatype::darray(size, rank, dimensions, order, oldtype));
}

MPI_Datatype type_create_resized(Type& oldtype, MPI_Count lb, MPI_Count extent, Width width) {
  ContentsBuilder builder{MPI_COMBINER_RESIZED, width};
  builder.address(lb).address(extent).type(oldtype);
  return builder.make(datatype::resized(oldtype, lb, extent));
}

MPI_Datatype type_dup(Type& oldtype) {
  MPI_Datatype copy =
      ContentsBuilder{MPI_COMBINER_DUP}.type(oldtype).make(datatype::duplicate(oldtype));
  if (oldtype.committed()) {
    to_type(copy).commit();
  }
  try {
    copy_type_attributes(oldtype.handle(), copy);
  } catch (...) {
    type_free(copy);
    throw;
  }
  return copy;
}

MPI_Datatype type_create_f90_real(int p, int r) {
  return fortran_kind(MPI_COMBINER_F90_REAL, {p, r}, datatype::selected_real(p, r));
}

MPI_Datatype type_create_f90_complex(int p, int r) {
  return fortran_kind(MPI_COMBINER_F90_COMPLEX, {p, r}, datatype::selected_complex(p, r));
}

MPI_Datatype type_create_f90_integer(int r) {
  return fortran_kind(MPI_COMBINER_F90_INTEGER, {r}, datatype::selected_integer(r));
}

MPI_Datatype type_match_size(int typeclass, int size) {
  return datatype::sized_type(typeclass, size);
}

MPI_Datatype type_get_value_index(Type& value_type, Type& index_type) {
  return datatype::pair_of(value_type.handle(), index_type.handle());
}

}  // namespace weft::api
