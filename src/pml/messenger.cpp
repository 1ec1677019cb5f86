#include "pml/messenger.hpp"

#include <utility>

#include "pml/channel.hpp"
#include "pml/final_flush.hpp"
#include "pml/incoming.hpp"
#include "pml/mailbox.hpp"
#include "pml/outgoing.hpp"
#include "pml/receiver.hpp"

namespace weft::pml {

Messenger::Messenger(const base::Settings& settings, base::Scheduler& scheduler,
                     boot::Directory& directory, btl::Dispatcher& dispatcher, Router router)
    : scheduler_{scheduler},
      directory_{directory},
      channels_{
          std::make_unique<Channels>(settings, directory.job_size(), scheduler, std::move(router))},
      mailboxes_{std::make_unique<Mailboxes>()},
      receiver_{std::make_unique<Receiver>(*channels_, *mailboxes_, scheduler, dispatcher)},
      final_flush_{std::make_unique<FinalFlush>(*channels_, *mailboxes_, scheduler, dispatcher)} {
  Outgoing::register_handlers(dispatcher);
  register_piece_handlers(dispatcher);
}

Messenger::~Messenger() {
  stop_returning_credit();
}

void Messenger::stop_returning_credit() {
  mailboxes_->on_drop = nullptr;
}

std::shared_ptr<Mailbox> Messenger::open_mailbox() {
  return mailboxes_->open();
}

std::shared_ptr<Mailbox> Messenger::well_known_mailbox(MailboxId id) const {
  return mailboxes_->well_known(id);
}

MailboxId id_of(const Mailbox& mailbox) {
  return mailbox.id();
}

}  // namespace weft::pml
