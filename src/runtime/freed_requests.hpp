// The operations that go on after the program has freed their requests.
#pragma once

#include <functional>
#include <memory>

#include "base/immovable.hpp"
#include "base/list.hpp"
#include "base/task.hpp"
#include "runtime/request.hpp"

namespace weft::runtime {

class Engine;

class FreedRequests : base::Immovable {
 public:
  using Choice = std::function<bool(const Request&)>;

  explicit FreedRequests(Engine& engine) : engine_{engine} {}

  // Destroys the request once it is done. A failure that nobody can be told of ends the process.
  void keep(std::unique_ptr<Request> request);

  // Returns once none of the chosen ones is left.
  void wait_for(const Choice& is_chosen) const;

 private:
  struct Entry : base::Link {
    const Request* request = nullptr;
  };

  base::Task<> keep_until_done(std::unique_ptr<Request> request);
  const Request* first_of(const Choice& is_chosen) const;

  Engine& engine_;
  base::List<Entry> pending_;
};

}  // namespace weft::runtime
