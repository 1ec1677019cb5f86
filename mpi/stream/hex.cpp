#include "mpi/stream/hex.hpp"

#include <charconv>

#include "base/text.hpp"

namespace weft::stream {

std::string to_hex(base::Bytes bytes) {
  std::string text;
  for (const std::byte byte : bytes) {
    text += base::format("{:02x}", static_cast<unsigned>(byte));
  }
  return text;
}

bool read_hex(std::string_view text, base::MutableBytes bytes) {
  if (text.size() != 2 * bytes.size()) {
    return false;
  }
  const char* digits = text.data();
  for (std::byte& byte : bytes) {
    unsigned value = 0;
    if (std::from_chars(digits, digits + 2, value, 16).ptr != digits + 2) {
      return false;
    }
    byte = static_cast<std::byte>(value);
    digits += 2;
  }
  return true;
}

}  // namespace weft::stream
