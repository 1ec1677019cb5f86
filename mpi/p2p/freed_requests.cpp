#include "mpi/p2p/freed_requests.hpp"

#include <set>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "pml/protocol/final_flush.hpp"
#include "runtime/engine.hpp"

namespace weft::mpi {

void FreedRequests::keep(std::unique_ptr<Request> request) {
  if (request->active() && !request->done()) {
    engine_.scheduler().detach_owner(keep_until_done(std::move(request)));
  }
}

void FreedRequests::wait_for(const Choice& is_chosen) const {
  const auto describe = [&] {
    const Request* request = first_of(is_chosen);
    return request != nullptr ? std::vector{request->wait_description()}
                              : std::vector<hang::WaitDescription>{};
  };
  engine_.progress().wait_until([&] { return first_of(is_chosen) == nullptr; }, describe);
}

void FreedRequests::finalize(const Session* session, bool is_last_user) {
  engine_.pml().final_flush().finalize(session);
  const auto is_own = [session](const Request& request) {
    return request.communicator() != nullptr && request.communicator()->session().get() == session;
  };
  const std::shared_ptr unfinished = flush_awaited_sources(is_own);
  wait_for([&](const Request& request) {
    const bool must_end = !is_last_user && !request.awaits_only_a_sender();
    return is_own(request) && (must_end || request.is_receiving() ||
                               (request.awaited_source().has_value() && *unfinished != 0));
  });
  // A reply must not find the transports closed.
  engine_.progress().wait_until([&] { return !is_last_user || *unfinished == 0; });
}

std::shared_ptr<const std::size_t> FreedRequests::flush_awaited_sources(const Choice& is_chosen) {
  std::set<std::pair<Communicator*, pml::Rank>> sources;
  for (const Entry* entry = pending_.first(); entry != nullptr; entry = pending_.after(*entry)) {
    const std::optional<pml::Rank> source = entry->request->awaited_source();
    if (!source || !is_chosen(*entry->request)) {
      continue;
    }
    Communicator* communicator = entry->request->communicator();
    const bool is_any = *source == pml::any_source;
    const pml::Rank end = is_any ? communicator->peer_group().size() : *source + 1;
    for (pml::Rank rank = is_any ? 0 : *source; rank < end; ++rank) {
      sources.emplace(communicator, rank);
    }
  }
  auto unfinished = std::make_shared<std::size_t>(0);
  for (const auto& [communicator, source] : sources) {
    engine_.scheduler().detach(flush_source(base::Ref{*communicator}, source, unfinished));
  }
  return unfinished;
}

// It keeps the communicator, so that a process of another job stays connected until it has replied.
base::Task<> FreedRequests::flush_source(base::Ref<Communicator> communicator, pml::Rank source,
                                         std::shared_ptr<std::size_t> unfinished) {
  ++*unfinished;
  base::Task<> flush = engine_.pml().final_flush().flush(communicator->context().members()[source]);
  co_await flush;
  --*unfinished;
}

base::Task<> FreedRequests::keep_until_done(std::unique_ptr<Request> request) {
  Entry entry;
  entry.request = request.get();
  pending_.push_back(entry);
  try {
    co_await request->outcome_;
  } catch (const base::Error& error) {
    base::fail(error.code(), "an operation failed after its request was freed: {}", error.what());
  }
}

const Request* FreedRequests::first_of(const Choice& is_chosen) const {
  for (const Entry* entry = pending_.first(); entry != nullptr; entry = pending_.after(*entry)) {
    if (is_chosen(*entry->request)) {
      return entry->request;
    }
  }
  return nullptr;
}

}  // namespace weft::mpi
