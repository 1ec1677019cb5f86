#include "mpi/stream/direct.hpp"

namespace weft::stream {
namespace {

void add_to(Handovers& batch, const Handover& handover) {
  batch.each[batch.count++] = handover;
  batch.vectors += vectors_in(handover.bytes);
}

}  // namespace

void DirectCalls::start(const SharedOperation& operation) {
  if (operation->direct->sending) {
    unsent_.push_back(operation);
  }
}

void DirectCalls::flush(const Script& script) {
  std::vector<SharedOperation> due;
  std::erase_if(unsent_, [&](const SharedOperation& operation) {
    const std::shared_ptr<Script> own = operation->script.lock();
    if (own.get() == &script) {
      due.push_back(operation);
    }
    return own == nullptr || own.get() == &script;
  });
  hand_over(due, true);
}

void DirectCalls::wait(std::span<const SharedOperation> operations) {
  std::vector<const void*> words;
  for (const SharedOperation& operation : operations) {
    const DirectMessage& message = *operation->direct;
    words.push_back(message.sending ? message.handover.own->room : message.handover.own->full);
  }
  lock_.without([&] { stream_.wait_for_slots(words); });
  hand_over(operations, false);
}

// No wait for room is needed: a peer sends its next part only after it has taken our last.
void DirectCalls::allreduce(const Links& links, const datatype::Buffer& input,
                            const datatype::Buffer& result, const datatype::Reducer& reducer) {
  Fold fold = links.fold_into(result, reducer);
  fold.arrivals.mismatch = mismatch_;
  Handovers sends = links.batch(true);
  std::vector<const void*> words;
  for (const Handover& handover : links.to_all(input)) {
    add_to(sends, handover);
    if (handover.own != handover.other) {
      words.push_back(handover.own->full);
    }
  }
  lock_.without([&] {
    stream_.hand_over(sends);
    stream_.wait_for_slots(words);
    stream_.fold(fold);
  });
}

// Those of the operations that go in this direction.
void DirectCalls::hand_over(std::span<const SharedOperation> operations, bool sending) {
  std::vector<Handovers> batches;
  for (const SharedOperation& operation : operations) {
    const DirectMessage& message = *operation->direct;
    if (message.sending != sending) {
      continue;
    }
    const Handovers empty = message.links->batch(sending);
    if (batches.empty() || batches.back().count == most_handovers ||
        batches.back().finished_blocks != empty.finished_blocks) {
      batches.emplace_back(empty).mismatch = mismatch_;
    }
    add_to(batches.back(), message.handover);
  }
  for (const Handovers& batch : batches) {
    lock_.without([&] { stream_.hand_over(batch); });
  }
}

}  // namespace weft::stream
