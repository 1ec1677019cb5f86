// Lowers one of the process's limits for a while, as ulimit does for good.
#pragma once

#include <sys/resource.h>

#include "base/immovable.hpp"
#include "support/catch.hpp"

namespace weft::test {

class ResourceLimit : base::Immovable {
 public:
  ResourceLimit(int resource, rlim_t value) : resource_{resource} {
    REQUIRE(getrlimit(resource, &before_) == 0);
    const rlimit lower{value, before_.rlim_max};
    REQUIRE(setrlimit(resource, &lower) == 0);
  }

  ~ResourceLimit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

}  // namespace weft::test
