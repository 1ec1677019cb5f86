#include "runtime/freed_requests.hpp"

#include <utility>
#include <vector>

#include "base/error.hpp"
#include "runtime/engine.hpp"

namespace weft::runtime {

void FreedRequests::keep(std::unique_ptr<Request> request) {
  if (request->active() && !request->done()) {
    engine_.scheduler().detach_keeper(keep_until_done(std::move(request)));
  }
}

void FreedRequests::wait_for(const Choice& is_chosen) const {
  const auto describe = [&] {
    const Request* request = first_of(is_chosen);
    return request != nullptr ? std::vector{request->awaited()} : std::vector<hang::Awaited>{};
  };
  engine_.progress().wait_until([&] { return first_of(is_chosen) == nullptr; }, describe);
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

}  // namespace weft::runtime
