#include "io/shared_pointer.hpp"

#include <utility>

#include "base/failure.hpp"
#include "coll/values.hpp"
#include "runtime/constructors.hpp"
#include "runtime/engine.hpp"

namespace weft::io {
namespace {

constexpr pml::Tag question_tag{0};
constexpr pml::Tag answer_tag{1};

}  // namespace

SharedPointer::SharedPointer(runtime::Communicator& communicator) : communicator_{communicator} {
  runtime::Engine& engine = communicator.engine();
  if (communicator.rank() == keeper) {
    share_counter();
  }
  key_ =
      engine.progress().run(coll::bcast_value(runtime::blocking_call(communicator), key_, keeper));
  if (answering_) {
    engine.scheduler().start(answer_questions(), stopped_answering_);
  }
}

bool SharedPointer::is_near(pml::Rank other) const {
  runtime::Engine& engine = communicator_.engine();
  return engine.settings().btl != "ucx" &&
         engine.job().shares_memory_with(communicator_.group().members()[other]);
}

void SharedPointer::share_counter() {
  counter_ = &own_counter_;
  int near_ranks = 0;
  for (pml::Rank rank = keeper + 1; rank < communicator_.size(); ++rank) {
    near_ranks += is_near(rank) ? 1 : 0;
  }
  if (near_ranks != 0) {
    // Without a segment, those ranks ask like the others.
    base::Failure{}.attempt_now([this] {
      segment_.emplace(communicator_.engine().descriptors(), base::page_bytes());
      segment_->reserve(0, base::page_bytes());
      map_counter(segment_->map(0, base::page_bytes()));
      key_ = segment_->key();
    });
  }
  answering_ = communicator_.size() > 1 + (key_.bytes != 0 ? near_ranks : 0);
}

void SharedPointer::map_counter(base::Mapping mapping) {
  mapping_ = std::move(mapping);
  counter_ = reinterpret_cast<std::atomic<Offset>*>(mapping_.data());
}

base::Task<Offset> SharedPointer::advance(Offset etypes) {
  if (counter_ == nullptr && key_.bytes != 0 && is_near(keeper)) {
    map_counter(base::attach_segment(key_));
  }
  if (counter_ != nullptr) {
    co_return counter_->fetch_add(etypes);
  }
  // Both start at once, so that the answers meet the questions in order.
  Offset position = 0;
  pml::Receive answer;
  pml::Context& context = communicator_.context();
  context.start_receive(answer, coll::buffer_of(position), keeper, answer_tag);
  base::Task<> asking = context.send(coll::buffer_of(etypes), keeper, question_tag);
  co_await asking;
  co_await answer;
  co_return position;
}

base::Task<> SharedPointer::answer_questions() {
  pml::Context& context = communicator_.context();
  while (answering_) {
    Offset etypes = 0;
    context.start_receive(question_, coll::buffer_of(etypes), pml::any_source, question_tag);
    co_await question_;
    if (answering_) {
      const Offset position = counter_->fetch_add(etypes);
      base::Task<> answering =
          context.send(coll::buffer_of(position), question_.status.source, answer_tag);
      co_await answering;
    }
  }
}

void SharedPointer::close() {
  if (std::exchange(answering_, false)) {
    question_.cancel();
    communicator_.engine().progress().wait(stopped_answering_);
  }
}

}  // namespace weft::io
