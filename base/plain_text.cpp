#include "base/plain_text.hpp"

namespace weft::base {
namespace {

void replace_all(std::string& text, std::string_view old_text, std::string_view new_text) {
  std::string result;
  std::size_t start = 0;
  for (std::size_t found = 0; (found = text.find(old_text, start)) != std::string::npos;) {
    result.append(text, start, found - start).append(new_text);
    start = found + old_text.size();
  }
  text = result.append(text, start);
}

}  // namespace

std::string plain_text(std::string_view saved) {
  std::string text{saved};
  replace_all(text, "\r\n", "\n");
  replace_all(text, "\r", "\n");
  replace_all(text, "\xEF\xBB\xBF", "");
  replace_all(text, "\xC2\xA0", " ");
  return text;
}

}  // namespace weft::base
