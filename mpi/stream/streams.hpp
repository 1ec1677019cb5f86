// What an MPIX_Stream is, and what a communicator that is made with some has.
#pragma once

#include <mpi.h>

#include <memory>
#include <vector>

#include "base/immovable.hpp"
#include "base/ref.hpp"
#include "mpi/comm/communicator.hpp"
#include "mpi/comm/constructors.hpp"
#include "mpi/object/info.hpp"
#include "mpi/stream/queue.hpp"

namespace weft::stream {

struct Stream {
  MPIX_Stream handle = MPIX_STREAM_NULL;

  // Null for a stream that is not CUDA's, and so only tells one thread's messages from another's.
  std::shared_ptr<Queue> queue;
  DirectTerms direct_terms;
};

// What the streams of an engine share. Destroy it after them, and after the engine's tasks.
class Services : base::Immovable {
 public:
  explicit Services(runtime::Engine& engine) : engine_{engine} {}

  // From the keys `type` and `value`, and those of DirectTerms. It releases the lock.
  std::shared_ptr<Stream> create_stream(const mpi::Info& info);

  // Waits for all that has been enqueued or launched, or until its GPU has failed.
  void finish();

 private:
  const Kernels& kernels_in(gpu::Context& context);

  runtime::Engine& engine_;
  std::vector<std::unique_ptr<Kernels>> kernels_;
};

// A communicator's streams. Their handles own them.
class Binding {
 public:
  using Streams = std::vector<std::weak_ptr<Stream>>;

  // A copy of `parent` with these streams. Each rank gives at least one stream, though any may be
  // null.
  static mpi::CommunicatorTask duplicate(mpi::Communicator& parent, Streams streams);

  // Throws if the communicator has none.
  static Binding& of(const mpi::Communicator& communicator);

  const Streams& streams() const { return streams_; }

  // That of the first stream. Throws unless it is a CUDA stream.
  std::shared_ptr<Queue> queue() const;

  // Null unless the first stream asks for direct calls, and the ranks can have them.
  const std::shared_ptr<Links>& links() const { return links_; }

  // Enqueued collectives take their turns when their stream does, and so apart from all others.
  mpi::Communicator& for_collectives() const { return *for_collectives_; }

  // Both throw unless this rank, or `peer`, has a stream with that index.
  void check_own_index(int index) const;
  void check_index_at(pml::Rank peer, int index) const;

  // Where messages to the stream with a valid index are matched. Index 0 is the communicator's own.
  mpi::Communicator& lane(mpi::Communicator& communicator, int index) const;

 private:
  Streams streams_;
  std::shared_ptr<Links> links_;
  std::vector<int> peers_stream_counts_;
  base::Ref<mpi::Communicator> for_collectives_;
  std::vector<base::Ref<mpi::Communicator>> further_lanes_;
};

}  // namespace weft::stream
