// One rank's end of all its messages: its matching queues, and the protocols that fill them.
#pragma once

#include <functional>
#include <memory>

#include "base/async/scheduler.hpp"
#include "base/config/settings.hpp"
#include "base/immovable.hpp"
#include "boot/peer_table.hpp"
#include "btl/transport.hpp"
#include "pml/envelope.hpp"

namespace weft::pml {

class EndpointTable;
class FinalFlush;
class MatchQueues;
class ContextTable;
class Receiver;

// Chooses the transports for a peer, the first time that it is needed.
using Router = std::function<btl::Route(boot::Peer)>;

// Destroy it after every Context and UnexpectedMessage, and before the transports.
class Pml : base::Immovable {
 public:
  Pml(const base::Settings& settings, base::Scheduler& scheduler, boot::PeerTable& peer_table,
      btl::Dispatcher& dispatcher, Router router);
  ~Pml();

  // The queues hold the messages sent to their id from now on, though no Context uses them yet.
  // Messages that come after the queues have been destroyed are dropped.
  std::shared_ptr<MatchQueues> open_match_queues();

  // world_context_id or bootstrap_context_id.
  std::shared_ptr<MatchQueues> well_known_match_queues(ContextId id) const;

  // Call it before closing the transports, so that queues that close later send nothing.
  void stop_returning_credit();

  FinalFlush& final_flush() const { return *final_flush_; }
  base::Scheduler& scheduler() const { return scheduler_; }
  boot::PeerTable& peer_table() const { return peer_table_; }

 private:
  friend class Context;

  base::Scheduler& scheduler_;
  boot::PeerTable& peer_table_;
  std::unique_ptr<EndpointTable> endpoints_;
  std::unique_ptr<ContextTable> context_table_;
  std::unique_ptr<Receiver> receiver_;
  std::unique_ptr<FinalFlush> final_flush_;
};

ContextId id_of(const MatchQueues& match_queues);

}  // namespace weft::pml
