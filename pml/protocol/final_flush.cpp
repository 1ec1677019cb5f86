#include "pml/protocol/final_flush.hpp"

#include "base/async/completion.hpp"
#include "pml/endpoint.hpp"
#include "pml/match/match_queues.hpp"

namespace weft::pml {

struct FinalFlush::Header {
  static constexpr auto kind = btl::PacketKind::flush;
  base::Completion* replied;
  ContextId context_id;
};

struct FinalFlush::ReplyHeader {
  static constexpr auto kind = btl::PacketKind::flush_reply;
  base::Completion* replied;
};

FinalFlush::FinalFlush(EndpointTable& endpoints, ContextTable& context_table,
                       base::Scheduler& scheduler, btl::Dispatcher& dispatcher)
    : endpoints_{endpoints}, context_table_{context_table} {
  dispatcher.on(Header::kind, [this, &scheduler](btl::Packet& packet) {
    scheduler.detach(reply(packet.source, base::read_as<Header>(packet.header)));
  });
  dispatcher.on(ReplyHeader::kind, [](btl::Packet& packet) {
    base::read_as<ReplyHeader>(packet.header).replied->finish();
  });
}

// The world's queues never close, so only its state can say that the world has ended.
void FinalFlush::remove(ContextId id) {
  if (id != world_context_id) {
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
  endpoints_[sender.peer].send(Header{&replied, sender.context_id});
  co_await replied;
}

// An open context id without a state belongs to a communicator that is still being made.
bool FinalFlush::may_still_send(ContextId id) const {
  const auto found = states_.find(id);
  return found != states_.end() ? !found->second.is_finalized : context_table_.find(id) != nullptr;
}

base::Task<> FinalFlush::reply(boot::Peer to, Header request) {
  co_await base::until_peers([&] { return !may_still_send(request.context_id); });
  Endpoint& endpoint = endpoints_[to];
  base::Semaphore::Permit order_permit{endpoint.send_order()};
  co_await order_permit;
  endpoint.send(ReplyHeader{request.replied});
}

}  // namespace weft::pml
