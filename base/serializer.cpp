#include "base/serializer.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/error.hpp"

namespace weft::base {

std::string escape(Bytes packed) {
  std::string text;
  for (const char letter : text_of(packed)) {
    const bool is_safe = (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
                         (letter >= '0' && letter <= '9') ||
                         std::string_view{".-_/"}.find(letter) != std::string_view::npos;
    text += is_safe ? std::string{letter} : format("%{:02x}", static_cast<unsigned char>(letter));
  }
  return text;
}

Packed unescape(std::string_view text) {
  Packed packed;
  for (const char* next = text.begin(); next != text.end();) {
    auto letter = static_cast<unsigned char>(*next++);
    if (letter == '%') {
      Deserializer::require(text.end() - next >= 2 &&
                            std::from_chars(next, next + 2, letter, 16).ptr == next + 2);
      next += 2;
    }
    packed.push_back(std::byte{letter});
  }
  return packed;
}

void Serializer::bytes(Bytes field) {
  write(field.size());
  append(field);
}

void Serializer::append(Bytes raw) {
  const std::size_t end = packed_.size();
  packed_.resize(end + raw.size());
  copy_bytes(packed_.data() + end, raw);
}

void Deserializer::require(bool condition) {
  if (!condition) {
    fail(MPI_ERR_OTHER, "another process's message is damaged; do both run the same Weft?");
  }
}

Bytes Deserializer::take(std::size_t size) {
  require(size <= rest_.size());
  return std::exchange(rest_, rest_.subspan(size)).first(size);
}

std::int64_t Deserializer::take_number() {
  std::string digits = text_of(take(std::ranges::find(rest_, std::byte{'.'}) - rest_.begin() + 1));
  digits.pop_back();
  const std::int64_t number = parse_integer<std::int64_t>(digits).value_or(0);
  require(std::to_string(number) == digits);
  return number;
}

}  // namespace weft::base
