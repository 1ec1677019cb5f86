// Pipes and pseudo-terminals. Their descriptors close on exec.
#pragma once

#include <string>

#include "base/conversation.hpp"
#include "base/descriptor.hpp"

namespace weft::launcher {

struct Channel {
  base::Descriptor reader;
  base::Descriptor writer;
};

Channel make_pipe();

// Closes the writer, and reads until every other process has closed it too.
std::string read_to_end(Channel pipe);

// A pseudo-terminal of the same size if `destination` is a terminal, so that a rank buffers and
// colours its output as it would without mpirun; otherwise a pipe. Reading never blocks.
Channel make_channel_like(int destination);

// A pause that sleeps until the line stirs, and throws once so many seconds have passed in all.
base::Pause waiting_on(const base::Conversation& line, int seconds);

}  // namespace weft::launcher
