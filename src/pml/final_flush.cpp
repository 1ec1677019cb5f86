#include "pml/final_flush.hpp"

#include "base/completion.hpp"
#include "pml/channel.hpp"
#include "pml/mailbox.hpp"

namespace weft::pml {

struct FinalFlush::Header {
  static constexpr auto kind = btl::PacketKind::flush;
  base::Completion* replied;
  MailboxId mailbox;
};

struct FinalFlush::ReplyHeader {
  static constexpr auto kind = btl::PacketKind::flush_reply;
  base::Completion* replied;
};

FinalFlush::FinalFlush(Channels& channels, Mailboxes& mailboxes, base::Scheduler& scheduler,
                       btl::Dispatcher& dispatcher)
    : channels_{channels}, mailboxes_{mailboxes} {
  dispatcher.on(Header::kind, [this, &scheduler](btl::Packet& packet) {
    scheduler.detach(reply(packet.source, base::read_as<Header>(packet.header)));
  });
  dispatcher.on(ReplyHeader::kind, [](btl::Packet& packet) {
    base::read_as<ReplyHeader>(packet.header).replied->finish();
  });
}

// The world's mailbox never closes, so only its state can say that the world has ended.
void FinalFlush::remove(MailboxId id) {
  if (id != world_mailbox) {
    states_.erase(id);
  }
}

void FinalFlush::finalize(Owner owner) {
  for (auto& [id, state] : states_) {
    state.is_finalized = state.is_finalized || state.owner == owner;
  }
}

base::Task<> FinalFlush::flush(Address sender) {
  base::Completion replied;
  channels_[sender.peer].send(Header{&replied, sender.mailbox});
  co_await replied;
}

// An open mailbox without a state belongs to a communicator that is still being made.
bool FinalFlush::may_still_send(MailboxId id) const {
  const auto found = states_.find(id);
  return found != states_.end() ? !found->second.is_finalized : mailboxes_.find(id) != nullptr;
}

base::Task<> FinalFlush::reply(boot::Peer to, Header request) {
  co_await base::until_peers([&] { return !may_still_send(request.mailbox); });
  Channel& channel = channels_[to];
  base::Semaphore::Permit turn{channel.line()};
  co_await turn;
  channel.send(ReplyHeader{request.replied});
}

}  // namespace weft::pml
