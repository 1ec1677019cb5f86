#include "slow_kernel.hpp"

extern "C" __global__ void slow_add(weft::test::SlowAdd job) {
  weft::test::slow_add_body(job, weft::datatype::this_thread());
}
