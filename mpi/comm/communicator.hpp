// A communicator: a group, a matching space and a team, with all that users may attach to them.
#pragma once

#include <mpi.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/ref.hpp"
#include "diag/hang/collective_counters.hpp"
#include "mpi/comm/group.hpp"
#include "mpi/comm/hints.hpp"
#include "mpi/object/attributes.hpp"
#include "mpi/object/error_handler.hpp"
#include "pml/context.hpp"
#include "runtime/connected_jobs.hpp"

namespace weft::coll {
class Team;
}

namespace weft::stream {
class Binding;
}

namespace weft::runtime {
class Engine;
}

namespace weft::mpi {

class SendBuffer;
class Session;
struct Topology;

// One value for each rank of a communicator. `remote` is empty unless it is an intercommunicator.
template <class Value>
struct Sides {
  std::vector<Value> local;
  std::vector<Value> remote;
};

// Its handle and every operation in flight each hold a base::Ref to it. Drop them under the lock.
class Communicator : public base::Counted {
 public:
  // MPI_COMM_WORLD and MPI_COMM_SELF, named and with their handles. Neither sends a message.
  static base::Ref<Communicator> world(runtime::Engine& engine);
  static base::Ref<Communicator> self(runtime::Engine& engine);

  // An intercommunicator if `remote_group` has members. It cannot communicate until connected.
  Communicator(runtime::Engine& engine, Group group, Group remote_group = {});
  ~Communicator();

  // Takes this rank's matching queues, and the context ids of all the ranks.
  void connect(std::shared_ptr<pml::MatchQueues> own, const Sides<pml::ContextId>& context_ids);

  runtime::Engine& engine() const { return engine_; }

  // The local group.
  const Group& group() const { return group_; }
  int rank() const { return group_.rank(); }
  int size() const { return group_.size(); }

  bool is_inter() const { return !remote_group_.empty(); }
  const Group& remote_group() const { return remote_group_; }

  // The group in which sources, destinations and roots are ranks.
  const Group& peer_group() const { return is_inter() ? remote_group_ : group_; }

  // Both throw until it is connected, which only MPI_Comm_idup lets a user see.
  pml::Context& context() {
    if (!context_) [[unlikely]] {
      fail_unconnected();
    }
    return *context_;
  }

  coll::Team& team();

  // Counts a collective for hang reports, and returns the team that is to run it.
  coll::Team& enter_collective(bool blocking);

  // Its name in a hang report, once it is connected.
  std::string label() const;

  // Null in the world model.
  const std::shared_ptr<Session>& session() const { return group_.session(); }

  // MPI_IDENT, MPI_CONGRUENT, MPI_SIMILAR or MPI_UNEQUAL.
  int compare(const Communicator& other) const;

  Attributes::Owner as_attribute_owner() const;

  MPI_Comm handle = MPI_COMM_NULL;
  bool is_freed = false;  // Only operations in flight keep it, and its handle is stale.
  std::shared_ptr<ErrorHandler> error_handler = ErrorHandler::predefined(MPI_ERRORS_ARE_FATAL);
  std::string name;
  Hints hints;
  Attributes attributes;
  std::shared_ptr<const Topology> topology;  // Null if it has none.
  std::shared_ptr<SendBuffer> send_buffer;   // Null unless one is attached to this communicator.
  std::shared_ptr<stream::Binding> streams;  // Null unless it was made with some.

 private:
  [[noreturn]] static void fail_unconnected();

  runtime::Engine& engine_;
  Group group_;
  Group remote_group_;
  runtime::ConnectedJobs::ConnectionRef connection_ref_;
  std::optional<pml::Context> context_;
  std::unique_ptr<coll::Team> team_;
  std::optional<hang::CommCounter> comm_counter_;
};

}  // namespace weft::mpi
