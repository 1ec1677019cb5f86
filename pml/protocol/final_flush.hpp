// Lets a rank that finalizes tell a message that is still on its way from one that was never sent.
//
// It asks the sender, which replies behind all its messages once it can start no more of them on
// that communicator: when it finalizes too, or has let go of the communicator.
#pragma once

#include <unordered_map>

#include "base/async/scheduler.hpp"
#include "base/async/task.hpp"
#include "base/immovable.hpp"
#include "btl/packet.hpp"
#include "pml/envelope.hpp"

namespace weft::pml {

class EndpointTable;
class ContextTable;

class FinalFlush : base::Immovable {
 public:
  // Stands for communicators that are finalized together.
  using Owner = const void*;

  FinalFlush(EndpointTable& endpoints, ContextTable& context_table, base::Scheduler& scheduler,
             btl::Dispatcher& dispatcher);

  // For the context id of each communicator, while that exists.
  void add(ContextId id, Owner owner) { states_.insert_or_assign(id, State{owner}); }
  void remove(ContextId id);

  // Says that the program will start no more sends on the owner's communicators.
  void finalize(Owner owner);

  // Ends when the envelope of every message that `sender` sends on its communicator has arrived.
  base::Task<> flush(Address sender);

 private:
  struct Header;
  struct ReplyHeader;

  struct State {
    Owner owner;
    bool is_finalized = false;
  };

  bool may_still_send(ContextId id) const;
  base::Task<> reply(boot::Peer to, Header request);

  EndpointTable& endpoints_;
  ContextTable& context_table_;
  std::unordered_map<ContextId, State> states_;
};

}  // namespace weft::pml
