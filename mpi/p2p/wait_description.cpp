#include "mpi/p2p/wait_description.hpp"

#include <cstdint>
#include <optional>
#include <utility>

#include "base/text.hpp"
#include "runtime/engine.hpp"

namespace weft::mpi {
namespace {

// A report's lines are labelled with ranks of the job, which other communicators number afresh.
std::string name_peer(const Communicator& communicator, pml::Rank rank) {
  if (rank == pml::any_source) {
    return "any rank";
  }
  if (rank == MPI_PROC_NULL) {
    return "MPI_PROC_NULL";
  }
  const boot::Job& job = communicator.engine().job();
  const boot::ProcessName name = job.name_of(communicator.peer_group().members()[rank]);
  if (name.job != job.name_of(job.self()).job) {
    return base::format("rank {} (rank {} of another job)", rank, name.rank);
  }
  return std::cmp_equal(name.rank, rank) ? base::format("rank {}", rank)
                                         : base::format("rank {} (world rank {})", rank, name.rank);
}

std::string name_envelope(const Communicator& communicator, pml::Rank peer, pml::Tag tag) {
  return base::format(
      "{}, {}", name_peer(communicator, peer),
      tag == pml::any_tag ? "any tag" : base::format("tag {}", static_cast<std::int64_t>(tag)));
}

}  // namespace

hang::WaitDescription describe_send_wait(Communicator& communicator, const MessageArgs& args) {
  return {base::format("send {} bytes to {}, on {}", args.data.bytes,
                       name_envelope(communicator, args.peer, args.tag), communicator.label())};
}

hang::WaitDescription describe_receive_wait(Communicator& communicator, pml::Rank from,
                                            pml::Tag tag) {
  std::string text = base::format("receive from {}, on {}", name_envelope(communicator, from, tag),
                                  communicator.label());
  // A wrong tag or source is the commonest cause.
  pml::Context& context = communicator.context();
  std::optional<pml::Status> other = context.probe(from, pml::any_tag);
  if (!other) {
    other = context.probe(pml::any_source, pml::any_tag);
  }
  if (other) {
    text += base::format(" (a message from {}, is waiting)",
                         name_envelope(communicator, other->source, other->tag));
  }
  return {text};
}

}  // namespace weft::mpi
