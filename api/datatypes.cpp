// The calls that commit, free and inspect datatypes, and that count a status's elements.
#include <algorithm>
#include <limits>
#include <optional>

#include "api/attributes.hpp"
#include "api/datatypes_entries.hpp"
#include "datatype/signature.hpp"
#include "mpi/object/status.hpp"

namespace weft::api {
namespace {

using datatype::Contents;
using datatype::Type;

bool is_fortran_kind(const Type& type) {
  const int combiner = type.contents().combiner;
  return combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX ||
         combiner == MPI_COMBINER_F90_INTEGER;
}

void free_returned_handles() {
  std::erase_if(objects().retained_types, [](MPI_Datatype handle) {
    const bool returned = !to_type(handle).handle_is_retained();
    if (returned) {
      free_handle(handle);
    }
    return returned;
  });
}

const Contents& classic_contents(const Type& type) {
  const Contents& contents = type.contents();
  if (!contents.large_counts.empty() ||
      contents.integers.size() > std::numeric_limits<int>::max()) {
    base::fail(MPI_ERR_TYPE, "the datatype has large counts; use the _c form of this call");
  }
  return contents;
}

void check_room(std::size_t room, std::size_t needed, const char* what) {
  if (room < needed) {
    base::fail(MPI_ERR_ARG, "the datatype has {} {}, but the array holds {}", needed, what, room);
  }
}

MPI_Count or_undefined(std::optional<std::size_t> count) {
  return count ? static_cast<MPI_Count>(*count) : MPI_Count{MPI_UNDEFINED};
}

}  // namespace

void type_commit(MPI_Datatype& datatype) {
  to_type(datatype).commit();
}

void type_free(MPI_Datatype& datatype) {
  free_returned_handles();
  const Type& type = to_type(datatype);
  if (type.contents().combiner == MPI_COMBINER_NAMED || is_fortran_kind(type)) {
    base::fail(MPI_ERR_TYPE, "a predefined datatype cannot be freed");
  }
  delete_type_attributes(datatype);
  if (!to_type(datatype).handle_is_retained() || objects().types.shared(datatype)) {
    free_handle(datatype);
    return;
  }
  // A reduction in flight will still pass this handle to its user's function.
  if (!objects().retained_types.insert(datatype).second) {
    throw_invalid_handle(datatype);
  }
  datatype = MPI_DATATYPE_NULL;
}

MPI_Count type_size(Type& datatype) {
  return static_cast<MPI_Count>(datatype.size());
}

void type_get_extent(Type& datatype, MPI_Count& lb, MPI_Count& extent) {
  lb = datatype.map().bounds.lower;
  extent = datatype.extent();
}

void type_get_true_extent(Type& datatype, MPI_Count& true_lb, MPI_Count& true_extent) {
  true_lb = datatype.map().true_bounds.lower;
  true_extent = datatype.map().true_bounds.extent();
}

void type_get_envelope(Type& datatype, int& num_integers, int& num_addresses, int& num_datatypes,
                       int& combiner) {
  const Contents& contents = classic_contents(datatype);
  num_integers = static_cast<int>(contents.integers.size());
  num_addresses = static_cast<int>(contents.addresses.size());
  num_datatypes = static_cast<int>(contents.types.size());
  combiner = contents.combiner;
}

void type_get_envelope_c(Type& datatype, MPI_Count& num_integers, MPI_Count& num_addresses,
                         MPI_Count& num_large_counts, MPI_Count& num_datatypes, int& combiner) {
  const Contents& contents = datatype.contents();
  num_integers = std::ssize(contents.integers);
  num_addresses = std::ssize(contents.addresses);
  num_large_counts = std::ssize(contents.large_counts);
  num_datatypes = std::ssize(contents.types);
  combiner = contents.combiner;
}

void type_get_contents(Type& datatype, std::span<int> array_of_integers,
                       std::span<MPI_Aint> array_of_addresses,
                       std::span<MPI_Datatype> array_of_datatypes) {
  classic_contents(datatype);
  type_get_contents_c(datatype, array_of_integers, array_of_addresses, {}, array_of_datatypes);
}

void type_get_contents_c(Type& datatype, std::span<int> array_of_integers,
                         std::span<MPI_Aint> array_of_addresses,
                         std::span<MPI_Count> array_of_large_counts,
                         std::span<MPI_Datatype> array_of_datatypes) {
  const auto& [combiner, integers, addresses, large_counts, types] = datatype.contents();
  if (combiner == MPI_COMBINER_NAMED) {
    base::fail(MPI_ERR_TYPE, "{} is a named datatype, and so has no contents", datatype.name());
  }
  check_room(array_of_integers.size(), integers.size(), "integers");
  check_room(array_of_addresses.size(), addresses.size(), "addresses");
  check_room(array_of_large_counts.size(), large_counts.size(), "large counts");
  check_room(array_of_datatypes.size(), types.size(), "datatypes");
  std::copy(integers.begin(), integers.end(), array_of_integers.begin());
  std::copy(addresses.begin(), addresses.end(), array_of_addresses.begin());
  std::copy(large_counts.begin(), large_counts.end(), array_of_large_counts.begin());
  std::transform(types.begin(), types.end(), array_of_datatypes.begin(),
                 [](const datatype::SharedType& type) { return new_handle(type); });
}

MPI_Count get_count(const MPI_Status& status, Type& datatype) {
  return or_undefined(datatype::whole_elements_in(mpi::bytes_in(status), datatype));
}

MPI_Count get_elements(const MPI_Status& status, Type& datatype) {
  return or_undefined(datatype::basic_elements_in(mpi::bytes_in(status), datatype));
}

void status_set_elements(MPI_Status& status, Type& datatype, MPI_Count count) {
  mpi::set_bytes(status, datatype::bytes_of_basic_elements(count, datatype));
}

}  // namespace weft::api
