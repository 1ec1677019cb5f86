#include "messages.hpp"

#include <mpi.h>

#include <memory>

#include "forms.hpp"

namespace weft::bench {
namespace {

void post_all(const Messages& messages, auto receive, auto send, auto next_request) {
  for (const Message& in : messages.receives) {
    receive(in.data, in.count, in.type, in.peer, in.tag, MPI_COMM_WORLD, next_request());
  }
  for (const Message& out : messages.sends) {
    send(out.data, out.count, out.type, out.peer, out.tag, MPI_COMM_WORLD, next_request());
  }
}

}  // namespace

std::function<void()> nonblocking_round(const Messages& messages) {
  std::vector<MPI_Request> requests(messages.receives.size() + messages.sends.size());
  return [messages, requests]() mutable {
    int posted = 0;
    post_all(messages, MPI_Irecv, MPI_Isend, [&] { return &requests[posted++]; });
    MPI_Waitall(posted, requests.data(), MPI_STATUSES_IGNORE);
  };
}

std::function<void()> persistent_round(const Messages& messages) {
  const auto requests = std::make_shared<PersistentRequests>();
  post_all(messages, MPI_Recv_init, MPI_Send_init, [&] { return requests->add(); });
  return [requests] { requests->start_and_wait(); };
}

}  // namespace weft::bench
