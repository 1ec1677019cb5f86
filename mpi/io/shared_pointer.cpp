#include "mpi/io/shared_pointer.hpp"

#include <utility>

#include "base/async/first_error.hpp"
#include "coll/values.hpp"

namespace weft::io {
namespace {

constexpr pml::Tag request_tag{0};
constexpr pml::Tag answer_tag{1};

}  // namespace

SharedPointer::SharedPointer(pml::Context& context, CounterPool& pool, IsNear is_near)
    : context_{context}, pool_{pool}, is_near_{std::move(is_near)} {
  if (context.rank() == owner) {
    share_counter();
  }
}

SharedPointer::~SharedPointer() {
  if (slot_) {
    pool_.give_back(*slot_);
  }
}

void SharedPointer::open(const CounterPool::Key& owners_key, base::Scheduler& scheduler) {
  key_ = owners_key;
  if (answering_) {
    scheduler.start(answer_requests(), stopped_answering_);
  }
}

void SharedPointer::share_counter() {
  counters_ = &own_counters_;
  int near_ranks = 0;
  for (pml::Rank rank = owner + 1; rank < context_.size(); ++rank) {
    near_ranks += is_near_(rank) ? 1 : 0;
  }
  if (near_ranks != 0) {
    // Without a segment, the ranks of this node send requests like the others.
    base::FirstError{}.attempt_now([this] {
      slot_ = pool_.take();
      key_ = slot_->key;
      counters_ = slot_->counters;
    });
  }
  answering_ = context_.size() > 1 + (slot_ ? near_ranks : 0);
}

base::Task<bool> SharedPointer::is_first_to_report(std::int64_t failure) {
  base::Task<std::int64_t> reporting = perform({Opcode::report, failure});
  const std::int64_t last_reported = co_await reporting;
  co_return last_reported != failure;
}

base::Task<std::int64_t> SharedPointer::perform(PointerRequest request) {
  if (counters_ == nullptr && key_.segment.bytes != 0 && is_near_(owner)) {
    mapping_ = base::attach_segment(key_.segment);
    counters_ = CounterPool::counters_in(mapping_, key_.index);
  }
  if (counters_ != nullptr) {
    co_return answer(request);
  }
  // The receive and the send start together, so that replies match requests in order.
  std::int64_t old_value = 0;
  pml::Receive reply;
  context_.start_receive(reply, coll::buffer_of(old_value), owner, answer_tag);
  base::Task<> asking = context_.send(coll::buffer_of(request), owner, request_tag);
  co_await asking;
  co_await reply;
  co_return old_value;
}

std::int64_t SharedPointer::answer(PointerRequest request) {
  return request.opcode == Opcode::advance
             ? counters_->position.fetch_add(request.operand)
             : counters_->last_reported_failure.exchange(request.operand);
}

base::Task<> SharedPointer::answer_requests() {
  while (answering_) {
    PointerRequest request{};
    context_.start_receive(request_, coll::buffer_of(request), pml::any_source, request_tag);
    co_await request_;
    if (answering_) {
      const std::int64_t old_value = answer(request);
      base::Task<> answering =
          context_.send(coll::buffer_of(old_value), request_.status.source, answer_tag);
      co_await answering;
    }
  }
}

base::Task<> SharedPointer::close() {
  if (std::exchange(answering_, false)) {
    request_.cancel();
    co_await stopped_answering_;
  }
}

}  // namespace weft::io
