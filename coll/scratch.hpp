// Temporary memory for a call.
//
// Like a verb, allocating does not throw. If there is no memory the call fails, and the buffer has
// the right size but no memory behind it. A failed call touches no buffer, so the algorithm goes on
// through its pattern of messages and the other ranks learn of the failure.
#pragma once

#include <cstddef>

#include "coll/call.hpp"
#include "datatype/copy/scratch.hpp"

namespace weft::coll {

// The kinds are those of datatype::Scratch.
class Scratch {
 public:
  Scratch() = default;

  static Scratch on_host(Call& call, std::size_t bytes) { return on_host_for(call, {}, bytes); }

  static Scratch on_host_for(Call& call, const Buffer& data, std::size_t bytes) {
    return Scratch{call, datatype::Scratch::on_host_for, data, bytes};
  }

  static Scratch like(Call& call, const Buffer& data, std::size_t bytes) {
    return Scratch{call, datatype::Scratch::like, data, bytes};
  }

  const Buffer& buffer() const { return missing_.bytes != 0 ? missing_ : memory_.buffer(); }

 private:
  using Allocate = datatype::Scratch (*)(const Buffer&, std::size_t);

  Scratch(Call& call, Allocate allocate, const Buffer& data, std::size_t bytes);

  datatype::Scratch memory_;
  Buffer missing_;
};

}  // namespace weft::coll
