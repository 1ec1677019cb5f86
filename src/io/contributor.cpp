// The side of a merge that has pieces to write or read.
#include <algorithm>
#include <vector>

#include "base/failure.hpp"
#include "base/task_group.hpp"
#include "coll/values.hpp"
#include "io/merge.hpp"
#include "pml/context.hpp"

namespace weft::io {
namespace {

// Each aggregator finds its next share waiting, even while this rank is in a system call.
constexpr std::size_t shares_ahead = 2;

struct ShareDescription {
  ShareHeader header;
  std::vector<Stripes> long_list;
};

ShareDescription describe(const Footprint& place) {
  ShareDescription description{.header = {.range = place.range(), .bytes = place.bytes()}};
  ShareHeader& header = description.header;
  std::vector<Stripes>& list = description.long_list;
  place.for_each_stripes([&list](const Stripes& stripes) { list.push_back(stripes); });
  header.list_length = list.size();
  if (!header.list_follows()) {
    std::ranges::copy(list, header.short_list.begin());
    list.clear();
  }
  return description;
}

// It ends only when the aggregator has reached the window. Otherwise shares that are small enough
// to be sent eagerly would pile up there.
base::Task<> send_header(Merge& merge, const ShareHeader& header, coll::Rank aggregator) {
  pml::Send send;
  merge.call.team().context().start_send(send, coll::buffer_of(header), aggregator,
                                         merge.call.tag(), pml::SendMode::synchronous);
  co_await send;
}

// The answer is short if the file ends within the share.
base::Task<> receive_answer(Merge& merge, const Buffer& data, coll::Rank aggregator) {
  auto receive = merge.call.team().context().receive(data, aggregator, merge.answers().tag());
  const pml::Status status = co_await receive;
  merge.moved += status.bytes;
}

// It starts all its messages before it first waits, which keeps those of different windows in
// order.
base::Task<> offer_share(Merge& merge, WindowIndex window) {
  const coll::Rank aggregator = merge.plan.aggregator_of(window);
  const Transfer share = merge.own_share(window);
  ShareDescription description;
  base::Failure failure;
  failure.attempt_now([&] { description = describe(share.place); });

  coll::Call link = merge.call;
  coll::Batch messages{link};
  messages.start(send_header(merge, description.header, aggregator));
  messages.send(coll::buffer_of(description.long_list), aggregator);
  if (description.header.bytes != 0 && merge.direction == Direction::write) {
    messages.send(share.data, aggregator);
    merge.moved += share.data.bytes;
  } else if (description.header.bytes != 0) {
    messages.start(receive_answer(merge, share.data, aggregator));
  }
  co_await messages.finish();
  failure.throw_if_any();
  link.throw_if_failed();
}

}  // namespace

base::Task<> contribute(Merge& merge) {
  const Plan& plan = merge.plan;
  const Range claim = plan.claim_of(merge.call.rank());
  if (claim.empty()) {
    co_return;
  }
  base::TaskGroup shares{merge.services.engine().scheduler()};
  const WindowIndex last = plan.window_at(claim.end - 1);
  for (WindowIndex window = plan.window_at(claim.first); window <= last; ++window) {
    if (plan.aggregator_of(window) != merge.call.rank()) {
      co_await shares.make_room(shares_ahead * plan.aggregators());
      shares.start(offer_share(merge, window));
    }
  }
  co_await shares.finish();
}

}  // namespace weft::io
