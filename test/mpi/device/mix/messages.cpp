// A step of messages between random ranks. Every rank goes through the same list in order, and a
// call blocks only on a partner that is no later in the list, so the step cannot deadlock.
#include <deque>
#include <optional>

#include "mpi/device/mix/layout.hpp"
#include "mpi/device/mix/mix.hpp"

namespace weft::test::mix {
namespace {

enum class Mode { blocking, nonblocking, persistent };

// A receive is posted before all sends, in the list's order, or after all sends and a barrier.
enum class Posted { early, in_turn, late };

// One rank's side of a message.
struct Side {
  Side(Mix& mix, const Payload& payload)
      : layout{mix.own, payload},
        slice{mix.buffers.take(layout.span_bytes(), payload.element_bytes)} {}

  Layout layout;
  Slice slice;
};

struct Message {
  int from = 0;
  int to = 0;
  int tag = 0;
  Payload payload;
  Posted posted = Posted::in_turn;
  Mode send_mode = Mode::blocking;
  Mode receive_mode = Mode::blocking;
  bool is_synchronous = false;
  bool has_wildcard = false;
  std::optional<Side> sender;
  std::optional<Side> receiver;
  MPI_Status status{};
};

class MessageStep {
 public:
  MessageStep(Mix& mix, const Load& load)
      : mix_{mix},
        matches_by_order_{mix.shared.one_in(3)},
        requests_(2 * load.operations, MPI_REQUEST_NULL) {
    const Posted common = random_time();
    for (int index = 0; index < load.operations; ++index) {
      add_message(load, matches_by_order_ ? common : random_time());
    }
  }

  void run_round() {
    write_data();
    receive_all(Posted::early);
    for (std::size_t index = 0; index < messages_.size(); ++index) {
      const Message& message = messages_[index];
      if (message.sender) {
        send(index);
      }
      if (message.receiver && message.posted == Posted::in_turn) {
        receive(index);
      }
    }
    if (has_late_receives_) {
      MPI_Barrier(MPI_COMM_WORLD);
      receive_all(Posted::late);
    }
    const std::vector<MPI_Status> statuses = mix_.complete(requests_);
    mix_.buffers.check();
    check_statuses(statuses);
  }

  void finish() { free_persistent(requests_); }

 private:
  Posted random_time() { return mix_.shared.among({Posted::early, Posted::in_turn, Posted::late}); }

  Mode random_mode(bool may_block) {
    const Mode mode = mix_.shared.among({Mode::blocking, Mode::nonblocking, Mode::persistent});
    return mode == Mode::blocking && !may_block ? Mode::nonblocking : mode;
  }

  void add_message(const Load& load, Posted posted) {
    Random& random = mix_.shared;
    Message& message = messages_.emplace_back();
    message.from = random.below(size());
    const bool to_itself = size() == 1 || random.one_in(10);
    message.to = (message.from + (to_itself ? 0 : 1 + random.below(size() - 1))) % size();
    message.tag = matches_by_order_ ? 0 : static_cast<int>(messages_.size());
    message.payload = random_payload(random, load.random_bytes(random));
    message.posted = posted;
    message.send_mode = random_mode(posted != Posted::late && !to_itself);
    message.receive_mode = random_mode(posted != Posted::early);
    message.is_synchronous = random.one_in(5);
    message.has_wildcard = random.one_in(4);
    has_late_receives_ = has_late_receives_ || posted == Posted::late;
    if (message.from == rank()) {
      message.sender.emplace(mix_, message.payload);
    }
    if (message.to == rank()) {
      message.receiver.emplace(mix_, message.payload);
    }
  }

  void write_data() {
    for (const Message& message : messages_) {
      const std::uint64_t seed = mix_.shared.next();
      for (const std::optional<Side>* side : {&message.sender, &message.receiver}) {
        if (side->has_value()) {
          (*side)->layout.unpack(pattern(seed, message.payload.bytes()), (*side)->slice.expected());
        }
      }
      if (message.sender) {
        mix_.write(message.sender->slice);
      }
    }
  }

  // Makes the call in one of its three modes. Only a persistent request outlasts a round.
  void post(Mode mode, MPI_Request& request, auto blocking, auto nonblocking, auto init,
            const Side& side, int peer, int tag) {
    const auto call = [&](auto function, auto... last) {
      function(side.slice.data(), side.layout.count(), side.layout.type(), peer, tag,
               MPI_COMM_WORLD, last...);
    };
    if (mode == Mode::blocking) {
      call(blocking);
    } else if (mode == Mode::nonblocking) {
      call(nonblocking, &request);
    } else {
      if (request == MPI_REQUEST_NULL) {
        call(init, &request);
      }
      MPI_Start(&request);
    }
    mix_.use_cuda();
  }

  void send(std::size_t index) {
    const Message& message = messages_[index];
    const bool synchronous = message.is_synchronous;
    post(message.send_mode, requests_[2 * index], synchronous ? MPI_Ssend : MPI_Send,
         synchronous ? MPI_Issend : MPI_Isend, synchronous ? MPI_Ssend_init : MPI_Send_init,
         *message.sender, message.to, message.tag);
  }

  // The wildcard is that which still leaves one message to match.
  void receive(std::size_t index) {
    Message& message = messages_[index];
    const int source = message.has_wildcard && !matches_by_order_ ? MPI_ANY_SOURCE : message.from;
    const int tag = message.has_wildcard && matches_by_order_ ? MPI_ANY_TAG : message.tag;
    const auto blocking = [&](auto... arguments) { MPI_Recv(arguments..., &message.status); };
    post(message.receive_mode, requests_[2 * index + 1], blocking, MPI_Irecv, MPI_Recv_init,
         *message.receiver, source, tag);
  }

  void receive_all(Posted posted) {
    std::vector<std::size_t> chosen;
    for (std::size_t index = 0; index < messages_.size(); ++index) {
      if (messages_[index].receiver && messages_[index].posted == posted) {
        chosen.push_back(index);
      }
    }
    if (!matches_by_order_) {
      mix_.own.shuffle(chosen);
    }
    for (const std::size_t index : chosen) {
      receive(index);
    }
  }

  void check_statuses(const std::vector<MPI_Status>& of_requests) const {
    for (std::size_t index = 0; index < messages_.size(); ++index) {
      if (const Message& message = messages_[index]; message.receiver) {
        const bool blocked = message.receive_mode == Mode::blocking;
        const MPI_Status& status = blocked ? message.status : of_requests[2 * index + 1];
        int count = 0;
        MPI_Get_count(&status, message.receiver->layout.type(), &count);
        CHECK(count == message.receiver->layout.count());
        CHECK(status.MPI_SOURCE == message.from);
        CHECK(status.MPI_TAG == message.tag);
      }
    }
  }

  Mix& mix_;
  // Whether all messages have one tag. Otherwise each has its own, and is received out of order.
  bool matches_by_order_;
  bool has_late_receives_ = false;
  std::deque<Message> messages_;
  // Of each message's send, and then of its receive.
  std::vector<MPI_Request> requests_;
};

}  // namespace

void exchange_messages(Mix& mix, const Load& load) {
  MessageStep step{mix, load};
  for (int round = 0; round < load.rounds; ++round) {
    CAPTURE(round);
    step.run_round();
  }
  step.finish();
}

}  // namespace weft::test::mix
