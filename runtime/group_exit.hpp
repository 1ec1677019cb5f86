// The exit of an engine that has wired up only parts of its job. Not every launcher has a barrier
// for a part, so this barrier is made of messages.
#pragma once

namespace weft::runtime {

class Engine;

// Returns once every member of each group that this rank has wired up has called it too.
void await_wired_up_groups(Engine& engine);

}  // namespace weft::runtime
