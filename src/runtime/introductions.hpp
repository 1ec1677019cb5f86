// Gives two groups that span several jobs all that their members need to reach each other.
#pragma once

#include "base/task.hpp"
#include "runtime/parley.hpp"

namespace weft::runtime {

class Engine;

// Collective over both groups, and fails on all of their members or on none. When it ends anywhere,
// every member has every other's cards, and UCX is open unless they all share memory.
base::Task<> introduce(Engine& engine, const Parley& parley);

}  // namespace weft::runtime
