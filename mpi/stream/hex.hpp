// Bytes as the value of an info key: two hexadecimal digits each, in the order of memory.
#pragma once

#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace weft::stream {

std::string to_hex(base::Bytes bytes);

// False unless the text is exactly the digits for `bytes`, in either case.
bool read_hex(std::string_view text, base::MutableBytes bytes);

}  // namespace weft::stream
