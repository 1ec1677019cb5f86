// The state of one send or receive. The caller owns it, on its stack or inside an MPI request.
#pragma once

#include <cstdint>
#include <optional>

#include "base/async/completion.hpp"
#include "base/async/scheduler.hpp"
#include "datatype/buffer.hpp"
#include "pml/envelope.hpp"
#include "pml/match/keyed_queues.hpp"

namespace weft::pml {

class MatchQueues;
struct RendezvousSend;

class Request : public base::Completion {
 public:
  // Valid once done(). A receive that fails with MPI_ERR_TRUNCATE counts the bytes that fitted.
  Status status;
};

class Send : public Request {
 public:
  // Asks the receiver to drop the message if it is unmatched. The request finishes either way, and
  // its status says which.
  void cancel();

 private:
  friend struct RendezvousSend;

  RendezvousSend* rendezvous_send_ = nullptr;
};

class Receive : public Request, QueueNode {
 public:
  Receive() = default;
  ~Receive() {
    if (posted_in_ != nullptr) {
      withdraw();
    }
  }

  bool is_unmatched() const { return posted_in_ != nullptr; }

  // Finishes the request as cancelled if no message has matched it yet.
  void cancel();

 private:
  friend class MatchQueues;
  friend class Receiver;

  bool withdraw();

  void mark_unposted() {
    posted_in_ = nullptr;
    needs_progress_thread_.reset();
  }

  datatype::Buffer buffer_;
  MatchQueues* posted_in_ = nullptr;
  std::uint64_t posting_number_ = 0;
  std::optional<base::Scheduler::Activity> needs_progress_thread_;
};

}  // namespace weft::pml
