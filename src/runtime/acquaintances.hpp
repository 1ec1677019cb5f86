// Which processes of other jobs this one is connected to, and when it may leave them.
//
// Two such processes are connected while either has a communicator with the other in it. When one
// loses its last, it sends a farewell, behind all its other packets. A process ends only after it
// has heard every farewell, so nobody ever needs a process that has gone. Only
// MPI_Comm_disconnect waits before then, but MPI_Comm_free parts two jobs too.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/excuse.hpp"
#include "base/immovable.hpp"
#include "boot/directory.hpp"
#include "btl/packet.hpp"

namespace weft::boot {
class Tie;
}

namespace weft::runtime {

class Engine;
class Group;

class Acquaintances : base::Immovable {
 public:
  // A communicator's claim on the members of its groups that belong to other jobs.
  class Hold : base::Immovable {
   public:
    Hold(Acquaintances& all, const Group& local, const Group& remote);
    ~Hold();

   private:
    Acquaintances& all_;
    std::vector<boot::Peer> peers_;
  };

  Acquaintances(Engine& engine, btl::Dispatcher& dispatcher);
  ~Acquaintances();

  // Each of the peers makes the same call with this process, and a Hold follows at once.
  void meet(std::span<const boot::Peer> peers);

  // Has the engine choose between spinning and yielding, given the connected processes.
  void choose_how_to_wait();

  // Keeps a tie to a peer that is held, until the two have parted.
  void keep(boot::Peer peer, std::unique_ptr<boot::Tie> tie);

  // Whether exactly one communicator has each of the peers.
  bool holds_each_once(std::span<const boot::Peer> peers) const;

  // Says farewell before that communicator is destroyed, and waits for theirs.
  void part_from(std::span<const boot::Peer> peers);

  // Says farewell to all who have not had one, whatever communicators are left.
  void leave_all();

  // Whether every farewell has been said and heard.
  bool empty() const { return connected_.empty(); }

  // Takes note that a transport has lost a peer. Returns whether that peer was free to go.
  bool accept_loss_of(boot::Peer peer);

 private:
  // The two may part and meet again, so a farewell says which meeting it ends.
  struct Farewell {
    static constexpr auto kind = btl::PacketKind::farewell;
    std::uint64_t meeting;
  };

  struct History {
    std::uint64_t meetings = 0;
    std::uint64_t said = 0;
    std::uint64_t heard = 0;
    int holds = 0;
  };

  void say_farewell(boot::Peer peer);
  void on_farewell(const Farewell& farewell, btl::Packet& packet);
  void part_if_both_are_done(boot::Peer peer);

  Engine& engine_;
  std::map<boot::Peer, History> histories_;
  std::map<boot::Peer, std::vector<std::unique_ptr<boot::Tie>>> connected_;
  std::optional<base::Excuse> excuse_;  // While any is connected, it could end our waits.
};

}  // namespace weft::runtime
