// --tune, which is Weft's alone. Its code is in ../tune; no_tuner.cpp replaces it for other MPIs.
#pragma once

#include "options.hpp"

namespace weft::bench {

// Starts jobs of its own, so call it without MPI. Throws if it has not written the tuning file.
void tune(const Options& options);

}  // namespace weft::bench
