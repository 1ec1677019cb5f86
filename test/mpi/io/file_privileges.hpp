// Lets a test that runs as root meet a file's permissions.
#pragma once

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/immovable.hpp"
#include "support/catch.hpp"

namespace weft::test {

// While one lives, a file's permissions bind this thread even if it is root's.
class WithoutPrivileges : base::Immovable {
 public:
  WithoutPrivileges() {
    REQUIRE(syscall(SYS_capget, &header_, before_.data()) == 0);
    auto fewer = before_;
    fewer[0].effective &= ~(CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_DAC_READ_SEARCH));
    REQUIRE(syscall(SYS_capset, &header_, fewer.data()) == 0);
  }

  ~WithoutPrivileges() { syscall(SYS_capset, &header_, before_.data()); }

 private:
  __user_cap_header_struct header_{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> before_{};
};

}  // namespace weft::test
