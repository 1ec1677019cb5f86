// A CUDA stream with a communicator of its own, for tests of enqueued calls.
#pragma once

#include <mpi.h>

#include <functional>

#include "base/immovable.hpp"
#include "support/cuda.hpp"

namespace weft::test {

struct StreamOptions {
  bool on_default_stream = false;
  const char* direct_limit = nullptr;
  const char* direct_tags = nullptr;
};

// Returns what MPIX_Stream_create does.
inline int make_stream(CUstream cuda, const StreamOptions& options, MPIX_Stream& stream) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "type", "cudaStream_t");
  MPIX_Info_set_hex(info, "value", &cuda, sizeof(CUstream));
  if (options.direct_limit != nullptr) {
    MPI_Info_set(info, "weft_direct_limit", options.direct_limit);
  }
  if (options.direct_tags != nullptr) {
    MPI_Info_set(info, "weft_direct_tags", options.direct_tags);
  }
  const int code = MPIX_Stream_create(info, &stream);
  MPI_Info_free(&info);
  return code;
}

// All ranks make one together, in their current contexts.
class StreamWorld : base::Immovable {
 public:
  explicit StreamWorld(const StreamOptions& options = {}) {
    if (!options.on_default_stream) {
      CUDA(cuStreamCreate)(&cuda, CU_STREAM_NON_BLOCKING);
    }
    make_stream(cuda, options, stream);
    MPIX_Stream_comm_create(MPI_COMM_WORLD, stream, &comm);
  }

  ~StreamWorld() {
    MPI_Comm_free(&comm);
    if (stream != MPIX_STREAM_NULL) {
      MPIX_Stream_free(&stream);
    }
    if (cuda != nullptr) {
      CUDA(cuStreamDestroy).attempt(cuda);
    }
  }

  void synchronize() const { CUDA(cuStreamSynchronize)(cuda); }

  CUstream cuda = nullptr;
  MPIX_Stream stream = MPIX_STREAM_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
};

// What a function puts on a stream, captured in the strictest mode.
class Graph : base::Immovable {
 public:
  Graph(const StreamWorld& world, const std::function<void()>& enqueue) : stream_{world.cuda} {
    CUgraph graph = nullptr;
    CUDA(cuStreamBeginCapture)(stream_, CU_STREAM_CAPTURE_MODE_GLOBAL);
    enqueue();
    CUDA(cuStreamEndCapture)(stream_, &graph);
    CUDA(cuGraphInstantiateWithFlags)(&executable_, graph, 0);
    CUDA(cuGraphDestroy)(graph);
  }

  ~Graph() { CUDA(cuGraphExecDestroy).attempt(executable_); }

  void launch() const { CUDA(cuGraphLaunch)(executable_, stream_); }

 private:
  CUstream stream_;
  CUgraphExec executable_ = nullptr;
};

}  // namespace weft::test
