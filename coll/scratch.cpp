#include "coll/scratch.hpp"

#include "base/error.hpp"

namespace weft::coll {

Scratch::Scratch(Call& call, Allocate allocate, const Buffer& data, std::size_t bytes) {
  try {
    if (bytes != 0) {
      memory_ = allocate(data, bytes);
    }
  } catch (...) {
    static std::byte nowhere;  // Slices need some address to count from.
    missing_ = {.address = &nowhere, .bytes = bytes};
    call.record(base::current_error());
  }
}

}  // namespace weft::coll
