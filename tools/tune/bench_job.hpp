// One run of weft-bench on two ranks of this node, under the mpirun that is installed beside it.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace weft::tune {

struct Timing {
  std::size_t bytes;
  double microseconds;
};

// `variables` are NAME=VALUE, and win over this process's. Throws if the job fails.
std::vector<Timing> run_bench(const std::vector<std::string>& arguments,
                              const std::vector<std::string>& variables);

}  // namespace weft::tune
