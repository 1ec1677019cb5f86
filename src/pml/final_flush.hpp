// Lets a rank that finalizes tell a message that is still on its way from one that was never sent.
//
// It asks the sender, which replies behind all its messages once it can start no more of them on
// that communicator: when it finalizes too, or has let go of the communicator.
#pragma once

#include <unordered_map>

#include "base/immovable.hpp"
#include "base/scheduler.hpp"
#include "base/task.hpp"
#include "btl/packet.hpp"
#include "pml/envelope.hpp"

namespace weft::pml {

class Channels;
class Mailboxes;

class FinalFlush : base::Immovable {
 public:
  // Stands for communicators that are finalized together.
  using Owner = const void*;

  FinalFlush(Channels& channels, Mailboxes& mailboxes, base::Scheduler& scheduler,
             btl::Dispatcher& dispatcher);

  // For the mailbox of each communicator, while that exists.
  void add(MailboxId id, Owner owner) { states_.insert_or_assign(id, State{owner}); }
  void remove(MailboxId id);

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

  bool may_still_send(MailboxId id) const;
  base::Task<> reply(boot::Peer to, Header request);

  Channels& channels_;
  Mailboxes& mailboxes_;
  std::unordered_map<MailboxId, State> states_;
};

}  // namespace weft::pml
