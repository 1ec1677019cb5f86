// How one rank of a node gathers what all are doing, and how each answers.
//
// Accounts come first and stacks after them: naming a stack can be slow, and taking one cuts short
// a sleep of the program's, which must not change what the report says.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/cpu.hpp"
#include "base/descriptor.hpp"
#include "base/immovable.hpp"
#include "base/local_socket.hpp"
#include "hang/lookout.hpp"
#include "hang/node_status.hpp"
#include "hang/report.hpp"
#include "hang/signal_box.hpp"

namespace weft::hang {

// Wakes the watch of a rank.
class Bell : base::Immovable {
 public:
  const base::SocketName& name() const { return name_; }
  int descriptor() const { return socket_.number(); }

  void ring(const base::SocketName& other) const;
  void silence() const;

 private:
  base::SocketName name_ = base::random_socket_name();
  base::Descriptor socket_ = base::open_local_socket(SOCK_DGRAM | SOCK_NONBLOCK, name_);
};

// One rank's part in inquiries, on its watch's thread.
class Inquirer : base::Immovable {
 public:
  struct Means {
    Lookout& lookout;
    const SignalBox& signals;
    const Bell& bell;
  };

  // `ranks` are those of the seats.
  Inquirer(const NodeStatus& status, std::span<const int> ranks, std::size_t own_seat, Means means);

  // Gives whatever is wanted and has not been given.
  void answer();

  // False if another has only just been opened, as when every rank gets the same signal.
  bool open();

  // After open(). They do not wait long for a rank that does not answer.
  std::vector<Statement> gather_accounts();
  void gather_stacks(std::span<Statement> statements);

 private:
  void ask_all(std::atomic<InquiryId> Seat::*given, base::Nanoseconds patience);
  void give_account(InquiryId inquiry);
  void give_stack(InquiryId inquiry);

  const NodeStatus& status_;
  std::span<const int> ranks_;
  Seat& seat_;
  Papers& papers_;
  Means means_;
  InquiryId own_inquiry_ = 0;
  Stack stack_;  // It goes with the latest account.
};

}  // namespace weft::hang
