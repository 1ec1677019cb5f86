#include "base/serializer.hpp"

#include <cstdint>
#include <utility>

#include "base/error.hpp"

namespace weft::base {

void Serializer::bytes(Bytes field) {
  value<std::uint64_t>(field.size());
  append(field);
}

void Serializer::texts(std::span<const std::string> fields) {
  value<std::uint64_t>(fields.size());
  for (const std::string& field : fields) {
    text(field);
  }
}

void Serializer::append(Bytes raw) {
  const std::size_t end = packed_.size();
  packed_.resize(end + raw.size());
  copy_bytes(packed_.data() + end, raw);
}

Bytes Deserializer::bytes() {
  return take(value<std::uint64_t>());
}

std::vector<std::string> Deserializer::texts() {
  std::vector<std::string> fields;
  for (auto left = value<std::uint64_t>(); left > 0; --left) {
    fields.push_back(text());
  }
  return fields;
}

Bytes Deserializer::take(std::size_t size) {
  if (size > rest_.size()) {
    fail(MPI_ERR_OTHER, "another process's message is cut short; do both run the same Weft?");
  }
  return std::exchange(rest_, rest_.subspan(size)).first(size);
}

}  // namespace weft::base
