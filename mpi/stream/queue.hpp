// The calls that are enqueued on one CUDA stream.
//
// A call puts all its device work on the stream at once, and leaves the rest to a Script. The host
// then moves host bytes only, so releasing the stream never needs a CUDA call, which the program
// could be blocking with cudaFree or a kernel's first launch.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "base/immovable.hpp"
#include "mpi/comm/communicator.hpp"
#include "mpi/stream/direct.hpp"
#include "mpi/stream/operation.hpp"
#include "mpi/stream/script.hpp"
#include "mpi/stream/user_stream.hpp"
#include "pml/progress/progress.hpp"

namespace weft::stream {

// One thread at a time uses a queue. Its functions release the engine's lock.
class Queue : base::Immovable {
 public:
  Queue(UserStream stream, pml::Progress& progress);

  // Throws the error of an earlier operation, if one is waiting to be told.
  SharedOperation new_operation(mpi::Communicator& communicator);

  void start(const SharedOperation& operation);

  // Holds the stream until the operations have ended, and then has it copy what they received.
  void wait(const std::vector<SharedOperation>& operations);

  // The same, but it is the caller that waits, until the stream has got that far.
  void wait_on_host(const SharedOperation& operation);

  // Throws unless a wait that is enqueued now would be in the operation's own graph, or like the
  // operation in none.
  void check_may_wait_for(const std::vector<SharedOperation>& operations);

  void allreduce_directly(const std::shared_ptr<Links>& links, const datatype::Buffer& input,
                          const datatype::Buffer& result, const datatype::Reducer& reducer);

  gpu::Context& context() const { return stream_.context(); }
  Failures& failures() { return *failures_; }

 private:
  std::shared_ptr<Script> current_script();
  void wait_for_host(Script& script, const std::vector<SharedOperation>& operations);

  UserStream stream_;
  pml::Progress& progress_;
  std::shared_ptr<Staging> staging_;
  std::shared_ptr<Failures> failures_;
  DirectCalls direct_calls_;
  std::shared_ptr<Script> uncaptured_;
  std::map<std::uint64_t, std::weak_ptr<Script>> graphs_;  // By the id of their capture.
};

}  // namespace weft::stream
