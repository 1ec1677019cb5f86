// A matching space: ranks that send each other tagged messages, and this rank's queues for them.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/async/task.hpp"
#include "btl/transport.hpp"
#include "datatype/buffer.hpp"
#include "pml/envelope.hpp"
#include "pml/match/unexpected_message.hpp"
#include "pml/request.hpp"

namespace weft::pml {

class Endpoint;
class MatchQueues;
class Pml;

enum class SendMode { standard, synchronous };

// Ranks and tags are valid, and never MPI_PROC_NULL. Messages are ordered by the call that starts
// them, which for a Task is when it is first awaited or started. No call here waits, and an
// operation's errors go to its request.
class Context {
 public:
  // `rank` is what receivers see as the source of our messages. `members` are the ranks that we
  // send to and receive from: for an intercommunicator, the remote group. Contexts may share
  // matching queues if their tags keep them apart.
  Context(Pml& pml, std::shared_ptr<MatchQueues> match_queues, Rank rank,
          std::vector<Address> members);

  Rank rank() const { return rank_; }
  int size() const { return static_cast<int>(members_.size()); }
  const std::vector<Address>& members() const { return members_; }
  const std::shared_ptr<MatchQueues>& match_queues() const { return match_queues_; }
  Pml& pml() const { return *pml_; }

  // For a matching space whose receives may be enqueued, and must then end with no CUDA call.
  void keep_payloads_with_senders() { allowed_memory_ = btl::AllowedMemory::senders_memory; }

  // An eager standard send that is complete on return and needs no request. False if not possible.
  bool try_send(const datatype::Buffer& data, Rank to, Tag tag);

  // The request is new or finished. It and the matching queues must stay until it is done again.
  void start_send(Send& request, const datatype::Buffer& data, Rank to, Tag tag, SendMode mode);
  void start_receive(Receive& request, const datatype::Buffer& buffer, Rank from, Tag tag);

  base::Task<> send(datatype::Buffer data, Rank to, Tag tag);
  base::Task<Status> receive(datatype::Buffer buffer, Rank from, Tag tag);

  // Both look only at what has arrived; they make no progress.
  std::optional<Status> probe(Rank from, Tag tag);
  std::unique_ptr<UnexpectedMessage> matched_probe(Rank from, Tag tag);

  // Receives a message that matched_probe() took out of matching.
  void start_receive(Receive& request, const datatype::Buffer& buffer,
                     std::unique_ptr<UnexpectedMessage> message);

 private:
  Endpoint& endpoint_to(Rank rank) const;
  Envelope envelope_for(Rank to, Tag tag) const;

  Pml* pml_;
  std::shared_ptr<MatchQueues> match_queues_;
  Rank rank_;
  std::vector<Address> members_;
  btl::AllowedMemory allowed_memory_ = btl::AllowedMemory::any_memory;
};

}  // namespace weft::pml
