// The work that streams do, and the graphs that keep it for later.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/immovable.hpp"
#include "fake_cuda/context.hpp"

namespace weft::fake_cuda {

struct Work {
  std::function<void()> run;
  std::function<bool()> is_released;  // Null unless it is a wait, which blocks its stream.
};

// Its function runs under the driver's lock, so one that calls CUDA hangs, as CUDA allows.
struct UserObject : base::Immovable {
  UserObject(CUhostFn function, void* argument) : destroy{function}, pointer{argument} {}
  ~UserObject() { destroy(pointer); }

  CUhostFn destroy;
  void* pointer;
};

// A chain of work. An executable graph is a copy, which its launches share.
struct Graph {
  std::vector<Work> nodes;
  std::vector<std::shared_ptr<UserObject>> user_objects;
};

}  // namespace weft::fake_cuda
