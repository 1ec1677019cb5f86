// Takes the place of the .cu files in a build without nvcc.
#include <stdexcept>

#include "memory.hpp"

namespace weft::bench {

std::string why_no_gpu() {
  return "this weft-bench was built without nvcc";
}

std::unique_ptr<Memory> device_memory(int /*local_rank*/) {
  throw std::runtime_error{why_no_gpu()};
}

Buffer allocate_pinned(std::size_t /*count*/) {
  throw std::runtime_error{why_no_gpu()};
}

void run_long_kernel(std::chrono::microseconds /*duration*/) {
  throw std::runtime_error{why_no_gpu()};
}

std::unique_ptr<Stream> make_stream() {
  throw std::runtime_error{why_no_gpu()};
}

}  // namespace weft::bench
