// A message as a run of fields, for the rare ones that do not fit a plain struct.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"

namespace weft::base {

using Packed = std::vector<std::byte>;

inline Bytes bytes_of_text(std::string_view text) {
  return std::as_bytes(std::span{text});
}

inline std::string text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

class Serializer {
 public:
  template <class Plain>
  void value(const Plain& field) {
    append(bytes_of(field));
  }

  void bytes(Bytes field);
  void text(std::string_view field) { bytes(bytes_of_text(field)); }
  void texts(std::span<const std::string> fields);

  const Packed& packed() const { return packed_; }

 private:
  void append(Bytes raw);

  Packed packed_;
};

// Reads the fields in the order of their writing. Each call throws if the message is cut short.
class Deserializer {
 public:
  explicit Deserializer(Bytes packed) : rest_{packed} {}

  template <class Plain>
  Plain value() {
    return read_as<Plain>(take(sizeof(Plain)));
  }

  Bytes bytes();
  std::string text() { return text_of(bytes()); }
  std::vector<std::string> texts();

  bool at_end() const { return rest_.empty(); }

 private:
  Bytes take(std::size_t size);

  Bytes rest_;
};

}  // namespace weft::base
