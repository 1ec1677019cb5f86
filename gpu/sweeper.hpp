// The periodic sweep: work that no packet or request announces, such as noticing a cudaFree.
//
// Progress runs it at the end of any MPI call, during waits and on the progress thread.
#pragma once

#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "base/list.hpp"

namespace weft::gpu {

// Use it under the engine's lock.
class Sweeper : base::Immovable {
 public:
  // It is swept until it is destroyed, or has nothing left to watch.
  class Client : public base::Link {
   public:
    // Returns whether the client needs another sweep. It may run on the progress thread.
    virtual bool sweep() = 0;

   protected:
    ~Client() = default;
  };

  // Does nothing for a client that has been added already.
  void add(Client& client) {
    if (!client.linked()) {
      clients_.push_back(client);
    }
  }

  bool has_clients() const { return !clients_.empty(); }
  bool is_due() const;
  void run() noexcept;

 private:
  base::List<Client> clients_;

  // A library thread may not free or load, so its sweep does not put off the program's next one.
  base::Nanoseconds next_ = 0;
  base::Nanoseconds next_on_library_thread_ = 0;  // Never the earlier of the two.
};

}  // namespace weft::gpu
