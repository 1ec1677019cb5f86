// A round in which a rank has many messages in flight at once.
#pragma once

#include <mpi.h>

#include <functional>
#include <vector>

namespace weft::bench {

struct Message {
  float* data = nullptr;
  int count = 0;
  int peer = MPI_PROC_NULL;
  int tag = 0;
  MPI_Datatype type = MPI_FLOAT;
};

struct Messages {
  std::vector<Message> receives;
  std::vector<Message> sends;
};

// Each returns a round that posts the receives, posts the sends, and waits for all.
std::function<void()> nonblocking_round(const Messages& messages);
std::function<void()> persistent_round(const Messages& messages);

}  // namespace weft::bench
