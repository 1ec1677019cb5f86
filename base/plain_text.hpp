// Undoes what editors, web pages and other systems add to a file that people write.
#pragma once

#include <string>
#include <string_view>

namespace weft::base {

// Without byte order marks, with blanks for no-break spaces, and with "\n" for every line end.
std::string plain_text(std::string_view saved);

}  // namespace weft::base
