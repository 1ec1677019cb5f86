// Changes UCX's defaults for the calls that read them. Only the environment names them alike in
// every version, and the program and its children should not find them there afterwards.
#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include "base/immovable.hpp"

namespace weft::btl_ucx {

class DefaultVariables : base::Immovable {
 public:
  DefaultVariables() = default;

  ~DefaultVariables() {
    for (const char* name : added_) {
      unsetenv(name);
    }
  }

  // Does nothing if the user has set the variable.
  void add(const char* name, const std::string& value) {
    if (std::getenv(name) == nullptr) {
      added_.push_back(name);
      setenv(name, value.c_str(), 0);
    }
  }

 private:
  std::vector<const char*> added_;
};

}  // namespace weft::btl_ucx
