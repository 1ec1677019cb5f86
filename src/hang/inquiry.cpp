#include "hang/inquiry.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <fstream>
#include <string>

#include "base/report_signal.hpp"
#include "base/text.hpp"

namespace weft::hang {
namespace {

// A rank that has not been seen stuck is most likely computing, and will not answer at all.
constexpr base::Nanoseconds patience_with_busy_rank = 250 * base::millisecond;
constexpr base::Nanoseconds patience_with_stuck_rank = 750 * base::millisecond;

constexpr base::Nanoseconds time_between_inquiries = 2 * base::time_for_accounts;

bool is_stopped(pid_t process) {
  std::string line;
  getline(std::ifstream{base::format("/proc/{}/stat", process)}, line);
  const std::string_view after_name = std::string_view{line}.substr(line.rfind(')') + 1);
  return after_name.starts_with(" T") || after_name.starts_with(" t");
}

}  // namespace

// A bell whose queue is full is ringing already.
void Bell::ring(const base::SocketName& other) const {
  const base::SocketAddress address{other};
  const char ring = 0;
  sendto(socket_.number(), &ring, sizeof ring, 0, address.data(), address.size());
}

void Bell::silence() const {
  char ring = 0;
  recv(socket_.number(), &ring, sizeof ring, 0);
}

Inquirer::Inquirer(const NodeStatus& status, std::span<const int> ranks, std::size_t own_seat,
                   Means means)
    : status_{status},
      ranks_{ranks},
      seat_{status.seats()[own_seat]},
      papers_{status.papers()[own_seat]},
      means_{means} {
  seat_.bell = means_.bell.name();
  seat_.pid = getpid();
}

void Inquirer::answer() {
  const InquiryId inquiry = status_.desk().accounts_wanted;
  // A rank that was stopped finds an inquiry that is long over.
  if (base::now() - inquiry > base::time_for_report) {
    return;
  }
  if (seat_.account_given != inquiry) {
    give_account(inquiry);
  }
  if (status_.desk().stacks_wanted == inquiry && seat_.stack_given != inquiry) {
    give_stack(inquiry);
  }
}

void Inquirer::give_account(InquiryId inquiry) {
  const auto testimony = means_.lookout.question(
      seat_.pulse.stuck_for != 0 ? patience_with_stuck_rank : patience_with_busy_rank);
  papers_.account = testimony->account;
  stack_ = testimony->stack;
  seat_.account_given = inquiry;
}

void Inquirer::give_stack(InquiryId inquiry) {
  if (stack_.empty()) {
    stack_ = means_.signals.interrupt_program(patience_with_stuck_rank);
  }
  papers_.stack = {stack_.to_text()};
  seat_.stack_given = inquiry;
}

bool Inquirer::open() {
  std::atomic<InquiryId>& wanted = status_.desk().accounts_wanted;
  InquiryId latest = wanted;
  own_inquiry_ = base::now();
  return own_inquiry_ - latest >= time_between_inquiries && !status_.desk().job_is_ending &&
         wanted.compare_exchange_strong(latest, own_inquiry_);
}

std::vector<Statement> Inquirer::gather_accounts() {
  ask_all(&Seat::account_given, base::time_for_accounts);
  std::vector<Statement> statements;
  for (std::size_t index = 0; index < ranks_.size(); ++index) {
    const Seat& seat = status_.seats()[index];
    Statement& statement = statements.emplace_back(Statement{.rank = ranks_[index]});
    if (seat.account_given >= own_inquiry_) {
      statement.account = &status_.papers()[index].account;
    } else {
      statement.is_stopped = is_stopped(seat.pid);
    }
  }
  return statements;
}

void Inquirer::gather_stacks(std::span<Statement> statements) {
  status_.desk().stacks_wanted = own_inquiry_;
  ask_all(&Seat::stack_given, base::time_for_stacks);
  for (std::size_t index = 0; index < statements.size(); ++index) {
    if (status_.seats()[index].stack_given >= own_inquiry_) {
      statements[index].stack = status_.papers()[index].stack.view();
    }
  }
}

void Inquirer::ask_all(std::atomic<InquiryId> Seat::*given, base::Nanoseconds patience) {
  constexpr useconds_t pause = 5000;
  const base::Nanoseconds limit = base::now() + patience;
  for (const Seat& seat : status_.seats()) {
    if (seat.pid != 0) {
      means_.bell.ring(seat.bell);
    }
  }
  answer();
  for (const Seat& seat : status_.seats()) {
    while (seat.*given < own_inquiry_ && base::now() < limit && !is_stopped(seat.pid)) {
      usleep(pause);
    }
  }
}

}  // namespace weft::hang
