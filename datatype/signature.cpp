#include "datatype/signature.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace weft::datatype {
namespace {

using Measure = std::size_t (*)(const Type&);

std::size_t in_bytes(const Type& type) {
  return type.size();
}

std::size_t in_basic_elements(const Type& type) {
  return type.map().basic_elements;
}

// Restates the length of a signature's beginning, shorter than one element, in another measure.
std::optional<std::size_t> convert_prefix(std::size_t length, const Type& type, Measure from,
                                          Measure to) {
  std::size_t converted = 0;
  for (const Part& part : type.map().signature) {
    const std::size_t whole = std::min(part.count, length / from(*part.type));
    converted += whole * to(*part.type);
    length -= whole * from(*part.type);
    if (whole < part.count) {
      const std::optional<std::size_t> rest = convert_prefix(length, *part.type, from, to);
      return rest ? std::optional{converted + *rest} : std::nullopt;
    }
  }
  return length == 0 ? std::optional{converted} : std::nullopt;
}

}  // namespace

std::optional<std::size_t> whole_elements_in(std::size_t bytes, const Type& type) {
  if (type.size() == 0) {
    return bytes == 0 ? std::optional{bytes} : std::nullopt;
  }
  return bytes % type.size() == 0 ? std::optional{bytes / type.size()} : std::nullopt;
}

std::optional<std::size_t> basic_elements_in(std::size_t bytes, const Type& type) {
  if (type.size() == 0) {
    return whole_elements_in(bytes, type);
  }
  const std::optional<std::size_t> rest =
      convert_prefix(bytes % type.size(), type, in_bytes, in_basic_elements);
  return rest ? std::optional{bytes / type.size() * in_basic_elements(type) + *rest} : std::nullopt;
}

std::size_t bytes_of_basic_elements(std::int64_t count, const Type& type) {
  if (count < 0) {
    base::fail(MPI_ERR_COUNT, "the count is negative ({})", count);
  }
  if (type.size() == 0) {
    return 0;
  }
  const auto per_element = static_cast<std::int64_t>(in_basic_elements(type));
  const std::size_t whole = type.packed_bytes(count / per_element);
  const std::size_t rest =
      convert_prefix(count % per_element, type, in_basic_elements, in_bytes).value_or(0);
  return checked_sum(static_cast<std::int64_t>(whole), static_cast<std::int64_t>(rest));
}

}  // namespace weft::datatype
