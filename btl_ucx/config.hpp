// What Weft changes in UCX's configuration.
#pragma once

#include <cstdlib>
#include <span>
#include <string>
#include <vector>

#include "base/immovable.hpp"
#include "base/os/keepalive.hpp"
#include "btl_ucx/library.hpp"
#include "btl_ucx/resources.hpp"

namespace weft::btl_ucx {

// Changes UCX's defaults for the calls that read them. Only the environment names them alike in
// every version, and the program and its children should not find them there afterwards.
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

// UCX's own time-outs are shorter than the outage that a job survives. This sets those of the
// transports in `resources` alone, since UCX warns of a variable that nothing reads. The variables
// must last until the worker has been made.
void add_timeouts(DefaultVariables& variables, std::span<const Resource> resources,
                  base::Keepalive keepalive);

// A context whose only RDMA ports are `ports`, which the caller then owns. It is null, and UCX
// should be started as it is, if there are none, if the user has chosen devices or rails, or if UCX
// cannot use them all.
ucp_context_h open_context_on(const Library& ucx, const ucp_params_t& parameters,
                              std::span<const std::string> ports);

}  // namespace weft::btl_ucx
