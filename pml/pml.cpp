#include "pml/pml.hpp"

#include <utility>

#include "pml/endpoint.hpp"
#include "pml/match/match_queues.hpp"
#include "pml/protocol/final_flush.hpp"
#include "pml/protocol/receiver.hpp"
#include "pml/protocol/rendezvous_receive.hpp"
#include "pml/protocol/rendezvous_send.hpp"

namespace weft::pml {

Pml::Pml(const base::Settings& settings, base::Scheduler& scheduler, boot::PeerTable& peer_table,
         btl::Dispatcher& dispatcher, Router router)
    : scheduler_{scheduler},
      peer_table_{peer_table},
      endpoints_{std::make_unique<EndpointTable>(settings, peer_table.job_size(), scheduler,
                                                 std::move(router))},
      context_table_{std::make_unique<ContextTable>()},
      receiver_{std::make_unique<Receiver>(*endpoints_, *context_table_, scheduler, dispatcher)},
      final_flush_{
          std::make_unique<FinalFlush>(*endpoints_, *context_table_, scheduler, dispatcher)} {
  RendezvousSend::register_handlers(dispatcher);
  register_chunk_handlers(dispatcher);
}

Pml::~Pml() {
  stop_returning_credit();
}

void Pml::stop_returning_credit() {
  context_table_->on_drop = nullptr;
}

std::shared_ptr<MatchQueues> Pml::open_match_queues() {
  return context_table_->open();
}

std::shared_ptr<MatchQueues> Pml::well_known_match_queues(ContextId id) const {
  return context_table_->well_known(id);
}

ContextId id_of(const MatchQueues& match_queues) {
  return match_queues.id();
}

}  // namespace weft::pml
