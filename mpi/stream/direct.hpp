// The direct calls of one CUDA stream: those that go over Links, and need nothing of the host.
//
// A send waits here until the next call that holds the stream, so that one kernel serves all the
// sends of a step. Its functions release the engine's lock.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/async/engine_lock.hpp"
#include "base/immovable.hpp"
#include "mpi/stream/links.hpp"
#include "mpi/stream/operation.hpp"
#include "mpi/stream/user_stream.hpp"

namespace weft::stream {

class DirectCalls : base::Immovable {
 public:
  // Kernels set `mismatch` if the two ends of a message differ on its length.
  DirectCalls(const UserStream& stream, base::EngineLock& lock, std::uint32_t* mismatch)
      : stream_{stream}, lock_{lock}, mismatch_{mismatch} {}

  void start(const SharedOperation& operation);

  // Enqueues the sends that were started in this script.
  void flush(const Script& script);

  // After flush(). A send ends when its link has room for the next one.
  void wait(std::span<const SharedOperation> operations);

  void allreduce(const Links& links, const datatype::Buffer& input, const datatype::Buffer& result,
                 const datatype::Reducer& reducer);

 private:
  void hand_over(std::span<const SharedOperation> operations, bool sending);

  const UserStream& stream_;
  base::EngineLock& lock_;
  std::uint32_t* mismatch_;
  std::vector<SharedOperation> unsent_;
};

}  // namespace weft::stream
