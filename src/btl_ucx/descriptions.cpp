#include "btl_ucx/descriptions.hpp"

#include <cstdlib>
#include <memory>

#include "base/error.hpp"

namespace weft::btl_ucx {

std::string text_printed_by(const std::function<void(std::FILE*)>& print) {
  char* text = nullptr;
  std::size_t length = 0;
  std::FILE* stream = open_memstream(&text, &length);
  if (stream == nullptr) {
    base::fail_with_errno("take a description from UCX");
  }
  print(stream);
  std::fclose(stream);
  const std::unique_ptr<char, void (*)(void*)> owner{text, std::free};
  return {text, length};
}

}  // namespace weft::btl_ucx
