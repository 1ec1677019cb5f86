#include "mpi/io/datarep.hpp"

#include "base/async/scheduler.hpp"
#include "base/error.hpp"
#include "datatype/external32.hpp"
#include "datatype/shape.hpp"
#include "mpi/io/file_type.hpp"

namespace weft::io {

const datatype::Type& unit_of(const datatype::Type& type) {
  const std::vector<datatype::Part>& signature = type.map().signature;
  return signature.size() == 1 ? unit_of(*signature.front().type) : type;
}

bool Datarep::converts(Direction direction) const {
  return kind_ == Kind::external32 || conversion(direction) != nullptr;
}

std::size_t Datarep::size_in_file(const datatype::Type& type) const {
  if (kind_ != Kind::user || type.size() == 0) {
    return kind_ == Kind::native ? type.size() : type.map().external_bytes;
  }
  if (type.map().signature.empty()) {
    return ask_for_extent(type);
  }
  std::int64_t bytes = 0;
  for (const auto& [count, part] : type.map().signature) {
    const auto each = static_cast<std::int64_t>(size_in_file(*part));
    bytes = datatype::checked_sum(
        bytes, datatype::checked_product(static_cast<std::int64_t>(count), each));
  }
  return static_cast<std::size_t>(bytes);
}

datatype::SharedType Datarep::type_in_file(datatype::Type& type) const {
  datatype::SharedType original = type.shared_from_this();
  if (kind_ == Kind::native) {
    return original;
  }
  return with_sizes(*original, [this](const datatype::Type& basic) { return size_in_file(basic); });
}

std::size_t Datarep::ask_for_extent(const datatype::Type& basic) const {
  MPI_Aint extent = 0;
  const int code = lock_.without([&] { return functions_.extent(basic.handle(), &extent); });
  if (code != MPI_SUCCESS) {
    base::fail(MPI_ERR_CONVERSION, R"(the extent function of "{}" returned {} for {})", name_, code,
               basic.name());
  }
  if (extent <= 0) {
    base::fail(extent == MPI_UNDEFINED ? MPI_ERR_VALUE_TOO_LARGE : MPI_ERR_CONVERSION,
               R"(the extent function of "{}" gave {} an extent of {})", name_, basic.name(),
               extent);
  }
  return static_cast<std::size_t>(extent);
}

base::Task<> Datarep::convert(Direction direction, const UserData& data, std::size_t first_unit,
                              std::size_t units, Buffer stored) const {
  const datatype::Type& unit = unit_of(*data.type);
  if (kind_ == Kind::external32) {
    const Buffer part = data.packed.slice(first_unit * unit.size(), units * unit.size());
    base::Task<> conversion = direction == Direction::read
                                  ? datatype::unpack_external(part, stored, unit)
                                  : datatype::pack_external(stored, part, unit);
    co_await conversion;
    co_return;
  }
  const auto count = static_cast<MPI_Count>(units * unit.map().basic_elements);
  const auto position = static_cast<MPI_Offset>(first_unit * unit.map().basic_elements);
  int code = MPI_SUCCESS;
  co_await base::call_user([&] {
    code = conversion(direction)(const_cast<void*>(data.origin), data.type->handle(), count,
                                 stored.address, position);
  });
  if (code != MPI_SUCCESS) {
    base::fail(MPI_ERR_CONVERSION, R"(the {} function of "{}" returned {})",
               direction == Direction::read ? "read" : "write", name_, code);
  }
}

}  // namespace weft::io
