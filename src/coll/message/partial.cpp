#include "coll/message/partial.hpp"

#include <utility>

namespace weft::coll {

Task<> Partial::absorb(Rank from, Buffer outgoing, Rank to) {
  if (from == nobody || value_.bytes == 0) {
    co_await call_.send(outgoing, to);
    co_return;
  }
  const Buffer incoming = room_for_incoming();
  co_await call_.exchange(outgoing, to, incoming, from);
  const Buffer& left = from < call_.rank() ? incoming : value_;
  const Buffer& right = from < call_.rank() ? value_ : incoming;
  co_await call_.reduce(reducer_, home_, left, right);
  value_ = home_;
}

Buffer Partial::split(std::size_t cut, bool keep_upper) {
  const auto part = [cut](const Buffer& whole, bool upper) {
    return upper ? whole.slice(cut, whole.bytes - cut) : whole.slice(0, cut);
  };
  home_ = part(home_, keep_upper);
  return part(std::exchange(value_, part(value_, keep_upper)), !keep_upper);
}

Buffer Partial::room_for_incoming() {
  if (home_.bytes == 0) {
    home_scratch_ = Scratch::beside(call_, value_, value_.bytes);
    home_ = home_scratch_.buffer();
  }
  if (!same_start(value_, home_)) {
    return home_;
  }
  if (incoming_scratch_.buffer().bytes == 0) {
    incoming_scratch_ = Scratch::beside(call_, home_, home_.bytes);
  }
  return incoming_scratch_.buffer().slice(0, value_.bytes);
}

}  // namespace weft::coll
