// The errors and stalls of operations whose calls returned long before.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/async/task.hpp"
#include "base/immovable.hpp"
#include "gpu/block_cache.hpp"
#include "mpi/p2p/request.hpp"
#include "mpi/stream/staging.hpp"

namespace weft::stream {

struct Operation;

class Failures : base::Immovable {
 public:
  explicit Failures(std::shared_ptr<Staging> staging);

  // Prints an error that no call has been able to return.
  ~Failures();

  // Waits for an operation that holds the stream. The program is outside MPI meanwhile, where no
  // hang report sees it wait, so the first wait that is very long is reported here.
  base::Task<> await_end(Operation& operation);

  // Writes the status of an operation that has ended. If it failed, and its communicator's errors
  // are fatal, the job ends here. Otherwise the first such error is kept.
  void conclude(const Operation& operation);

  // Throws what has been kept, and forgets it.
  void throw_if_any();

  // A word of pinned memory that a kernel sets if a direct message is not of the length expected.
  std::uint32_t* mismatch() const { return reinterpret_cast<std::uint32_t*>(mismatch_.get()); }

 private:
  void collect_mismatch();

  std::shared_ptr<Staging> staging_;
  gpu::Block mismatch_;
  std::optional<mpi::RequestError> first_;
  bool has_reported_stall_ = false;
};

}  // namespace weft::stream
