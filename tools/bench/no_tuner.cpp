// Takes the place of ../tune in a build against another MPI.
#include <stdexcept>

#include "tuner.hpp"

namespace weft::bench {

void tune(const Options& /*options*/) {
  throw std::runtime_error{"--tune is for Weft, and this weft-bench was built against another MPI"};
}

}  // namespace weft::bench
