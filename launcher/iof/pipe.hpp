// Pipes and pseudo-terminals. Their descriptors close on exec.
#pragma once

#include <string>

#include "base/os/descriptor.hpp"
#include "base/os/message_socket.hpp"

namespace weft::launcher {

struct Pipe {
  base::Descriptor reader;
  base::Descriptor writer;
};

Pipe make_pipe();

// Closes the writer, and reads until every other process has closed it too.
std::string read_to_end(Pipe pipe);

// A pseudo-terminal of the same size if `destination` is a terminal, so that a rank buffers and
// colours its output as it would without mpirun; otherwise a pipe. Reading never blocks.
Pipe make_pipe_like(int destination);

// A WaitCallback that sleeps until the socket is ready, and throws after `seconds` in all.
base::WaitCallback waiting_on(const base::MessageSocket& connection, int seconds);

}  // namespace weft::launcher
