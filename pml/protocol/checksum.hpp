// The checksums of WEFT_CHECK, taken from the sender's own buffer and from the receiver's.
#pragma once

#include "base/async/task.hpp"
#include "datatype/buffer.hpp"
#include "pml/envelope.hpp"
#include "pml/wire.hpp"

namespace weft::pml {

// Of the packed bytes, in any memory and layout. It always changes if the damage lies within eight
// aligned bytes, and otherwise in all but a negligible share of cases.
base::Task<Checksum> checksum_of(datatype::Buffer data);

// Awaits `arrival`, which fills `destination`, and throws if that then differs from what was sent.
base::Task<> verify_after(base::Task<> arrival, datatype::Buffer destination, Checksum sent,
                          Status message);

}  // namespace weft::pml
