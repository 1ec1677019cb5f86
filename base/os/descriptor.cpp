#include "base/os/descriptor.hpp"

#include <unistd.h>

#include "base/error.hpp"

namespace weft::base {

Descriptor::~Descriptor() {
  if (is_open()) {
    close(number_);
  }
}

Descriptor Descriptor::checked(int result, std::string_view action) {
  if (result < 0) {
    fail_with_errno(action);
  }
  return Descriptor{result};
}

}  // namespace weft::base
