#include "coll/p2p/partial_result.hpp"

#include <utility>

namespace weft::coll {

Task<> PartialResult::receive_and_reduce(Rank from, Buffer outgoing, Rank to) {
  if (from == proc_null || value_.bytes == 0) {
    co_await call_.send(outgoing, to);
    co_return;
  }
  const Buffer incoming = room_for_incoming();
  co_await call_.exchange(outgoing, to, incoming, from);
  const Buffer& left = from < call_.rank() ? incoming : value_;
  const Buffer& right = from < call_.rank() ? value_ : incoming;
  co_await call_.reduce(reducer_, destination_, left, right);
  value_ = destination_;
}

Buffer PartialResult::split(std::size_t cut, bool keep_upper) {
  const auto part = [cut](const Buffer& whole, bool upper) {
    return upper ? whole.slice(cut, whole.bytes - cut) : whole.slice(0, cut);
  };
  destination_ = part(destination_, keep_upper);
  return part(std::exchange(value_, part(value_, keep_upper)), !keep_upper);
}

Buffer PartialResult::room_for_incoming() {
  if (destination_.bytes == 0) {
    destination_scratch_ = Scratch::like(call_, value_, value_.bytes);
    destination_ = destination_scratch_.buffer();
  }
  if (!same_start(value_, destination_)) {
    return destination_;
  }
  if (incoming_scratch_.buffer().bytes == 0) {
    incoming_scratch_ = Scratch::like(call_, destination_, destination_.bytes);
  }
  return incoming_scratch_.buffer().slice(0, value_.bytes);
}

}  // namespace weft::coll
