// One rank's end of all its messages: its mailboxes, and the protocols that fill them.
#pragma once

#include <functional>
#include <memory>

#include "base/immovable.hpp"
#include "base/scheduler.hpp"
#include "base/settings.hpp"
#include "boot/directory.hpp"
#include "btl/transport.hpp"
#include "pml/envelope.hpp"

namespace weft::pml {

class Channels;
class FinalFlush;
class Mailbox;
class Mailboxes;
class Receiver;

// Chooses the transports for a peer, the first time that it is needed.
using Router = std::function<btl::Route(boot::Peer)>;

// Destroy it after every Context and Message, and before the transports.
class Messenger : base::Immovable {
 public:
  Messenger(const base::Settings& settings, base::Scheduler& scheduler, boot::Directory& directory,
            btl::Dispatcher& dispatcher, Router router);
  ~Messenger();

  // Holds the messages sent to its id from now on, though no Context uses it yet. Messages that
  // come after its last owner has let go are dropped.
  std::shared_ptr<Mailbox> open_mailbox();

  // world_mailbox or bootstrap_mailbox.
  std::shared_ptr<Mailbox> well_known_mailbox(MailboxId id) const;

  // Call it before closing the transports, so that a mailbox that closes later sends nothing.
  void stop_returning_credit();

  FinalFlush& final_flush() const { return *final_flush_; }
  base::Scheduler& scheduler() const { return scheduler_; }
  boot::Directory& directory() const { return directory_; }

 private:
  friend class Context;

  base::Scheduler& scheduler_;
  boot::Directory& directory_;
  std::unique_ptr<Channels> channels_;
  std::unique_ptr<Mailboxes> mailboxes_;
  std::unique_ptr<Receiver> receiver_;
  std::unique_ptr<FinalFlush> final_flush_;
};

MailboxId id_of(const Mailbox& mailbox);

}  // namespace weft::pml
