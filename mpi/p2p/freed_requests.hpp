// The operations that go on after the program has freed their requests.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "base/async/task.hpp"
#include "base/immovable.hpp"
#include "base/list.hpp"
#include "mpi/p2p/request.hpp"

namespace weft::runtime {
class Engine;
}

namespace weft::mpi {

class Session;

class FreedRequests : base::Immovable {
 public:
  using Choice = std::function<bool(const Request&)>;

  explicit FreedRequests(runtime::Engine& engine) : engine_{engine} {}

  // Destroys the request once it is done. A failure that nobody can be told of ends the process.
  void keep(std::unique_ptr<Request> request);

  // Returns once none of the chosen requests is left.
  void wait_for(const Choice& is_chosen) const;

  // For the end of a session, or with null of the world model. Returns once each of its receives
  // has its data or can get no message any more, and its other operations have ended. The engine's
  // last user does not wait for those: it goes on serving them until every rank has finalized.
  void finalize(const Session* session, bool is_last_user);

 private:
  struct Entry : base::Link {
    const Request* request = nullptr;
  };

  base::Task<> keep_until_done(std::unique_ptr<Request> request);
  // Returns the number of these flushes that have yet to end.
  std::shared_ptr<const std::size_t> flush_awaited_sources(const Choice& is_chosen);
  base::Task<> flush_source(base::Ref<Communicator> communicator, pml::Rank source,
                            std::shared_ptr<std::size_t> unfinished);
  const Request* first_of(const Choice& is_chosen) const;

  runtime::Engine& engine_;
  base::List<Entry> pending_;
};

}  // namespace weft::mpi
