// A message as a run of fields, for the rare ones that do not fit a plain struct.
//
// write() and read() take integers, enums, strings, optionals, vectors, and records that list their
// members in `static auto fields(auto& self) { return std::tie(self.a, self.b); }`. A number is in
// decimal and ends with '.', so that the text form stays short.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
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

// Only letters, digits and "%.-_/", which no launcher, shell or environment alters; and back.
std::string escape(Bytes packed);
Packed unescape(std::string_view text);

class Serializer {
 public:
  void write(const auto&... fields) { (write_field(fields), ...); }

  // A plain struct, as it lies in memory.
  template <class Plain>
  void value(const Plain& field) {
    append(bytes_of(field));
  }

  void bytes(Bytes field);
  void text(std::string_view field) { bytes(bytes_of_text(field)); }

  const Packed& packed() const { return packed_; }

 private:
  template <class Field>
  void write_field(const Field& field) {
    if constexpr (std::is_scalar_v<Field>) {
      append(bytes_of_text(std::to_string(static_cast<std::int64_t>(field)) + '.'));
    } else if constexpr (std::is_same_v<Field, std::string>) {
      text(field);
    } else if constexpr (requires { field.has_value(); }) {
      field ? write(true, *field) : write(false);
    } else if constexpr (requires { field.size(); }) {
      write(field.size());
      for (const auto& item : field) {
        write(item);
      }
    } else {
      std::apply([this](const auto&... members) { write(members...); }, Field::fields(field));
    }
  }

  void append(Bytes raw);

  Packed packed_;
};

// Reads the fields in the order of their writing. Each call throws if the message is damaged.
class Deserializer {
 public:
  explicit Deserializer(Bytes packed) : rest_{packed} {}

  // Optionals and vectors must be empty.
  void read(auto&... fields) { (read_field(fields), ...); }

  template <class Field>
  Field next() {
    Field field{};
    read(field);
    return field;
  }

  template <class Plain>
  Plain value() {
    return read_as<Plain>(take(sizeof(Plain)));
  }

  Bytes bytes() { return take(next<std::size_t>()); }
  std::string text() { return text_of(bytes()); }

  bool at_end() const { return rest_.empty(); }

  // Throws as for a damaged message, unless the condition holds.
  static void require(bool condition);

 private:
  template <class Field>
  void read_field(Field& field) {
    if constexpr (std::is_scalar_v<Field>) {
      const std::int64_t number = take_number();
      field = static_cast<Field>(number);
      require(static_cast<std::int64_t>(field) == number);
    } else if constexpr (std::is_same_v<Field, std::string>) {
      field = text();
    } else if constexpr (requires { field.has_value(); }) {
      if (next<bool>()) {
        read(field.emplace());
      }
    } else if constexpr (requires { field.size(); }) {
      // A list grows only as its items arrive, so a wild count costs no memory.
      for (auto left = next<std::size_t>(); left > 0; --left) {
        read(field.emplace_back());
      }
    } else {
      std::apply([this](auto&... members) { read(members...); }, Field::fields(field));
    }
  }

  Bytes take(std::size_t size);
  std::int64_t take_number();

  Bytes rest_;
};

}  // namespace weft::base
