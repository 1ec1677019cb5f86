// The side of a merge that reads or writes whole windows for the others.
//
// Each share has a call of its own, its link, whose verbs keep to the pattern of messages after a
// failure. So one bad share spoils no other, and a bad window leaves no rank waiting.
#include <span>
#include <utility>
#include <vector>

#include "base/failure.hpp"
#include "base/task_group.hpp"
#include "coll/values.hpp"
#include "datatype/copy.hpp"
#include "io/coverage.hpp"
#include "io/merge.hpp"

namespace weft::io {
namespace {

// Shares may overlap, so this bounds the memory that they take, in windows.
constexpr std::size_t shares_in_flight = 8;

struct Share {
  coll::Rank rank;
  ShareHeader header;
};

// If there is no memory the link fails, and the buffer has only a size.
Loan borrow_for(coll::Call& link, Services& services, std::size_t bytes) {
  try {
    return services.borrow(bytes);
  } catch (...) {
    link.record(base::current_error());
    return {.buffer = {.bytes = bytes}};
  }
}

class WindowService {
 public:
  WindowService(Merge& merge, WindowIndex window)
      : merge_{merge}, window_{window}, own_{merge.own_share(window)}, call_{merge.call} {}

  base::Task<> run() {
    co_await hear_headers();
    if (range_.empty()) {
      call_.throw_if_failed();
      co_return;
    }
    image_ = borrow_for(call_, merge_.services, range_.bytes());
    if (merge_.direction == Direction::write) {
      co_await write();
    } else {
      co_await read();
    }
  }

 private:
  using ServeShare = base::Task<> (WindowService::*)(coll::Call link, const Share& share);

  base::Task<> hear_headers() {
    for (const coll::Rank rank : merge_.plan.claimants_in(window_)) {
      if (rank != call_.rank()) {
        shares_.push_back({rank});
      }
    }
    coll::Batch headers{call_};
    for (const Share& share : shares_) {
      headers.receive(coll::buffer_of(share.header), share.rank);
    }
    co_await headers.finish();
    std::erase_if(shares_, [](const Share& share) { return share.header.bytes == 0; });
    range_ = own_.place.range();
    for (const Share& share : shares_) {
      range_ = hull(range_, share.header.range);
    }
  }

  base::Task<> write() {
    prepare_coverage();
    base::Task<> collecting = serve_shares(&WindowService::collect, &WindowService::collect_own);
    base::Failure failure;
    co_await failure.attempt(collecting);
    call_.throw_if_failed();
    base::Task<> writing = guarded(write_covered_runs());
    co_await writing;
    failure.throw_if_any();
  }

  base::Task<> read() {
    if (!call_.failed()) {
      coll::Step reading = call_.attempt(guarded(read_image()));
      co_await reading;
    }
    co_await serve_shares(&WindowService::deliver, &WindowService::deliver_own);
    call_.throw_if_failed();
  }

  base::Task<> serve_shares(ServeShare serve, base::Task<> (WindowService::*serve_own)()) {
    base::TaskGroup tasks{merge_.services.engine().scheduler()};
    for (const Share& share : shares_) {
      co_await tasks.make_room(shares_in_flight);
      tasks.start((this->*serve)(call_, share));
    }
    if (!call_.failed()) {
      tasks.start((this->*serve_own)());
    }
    co_await tasks.finish();
  }

  base::Task<> receive_place(coll::Call& link, const Share& share, Footprint& place) {
    const ShareHeader& header = share.header;
    if (!header.list_follows()) {
      place = Footprint{std::span{header.short_list}.first(header.list_length)};
      co_return;
    }
    const Loan list = borrow_for(link, merge_.services, header.list_length * sizeof(Stripes));
    co_await link.receive(list.buffer, share.rank);
    if (!link.failed()) {
      place =
          Footprint{{reinterpret_cast<const Stripes*>(list.buffer.address), header.list_length}};
    }
  }

  base::Task<> collect(coll::Call link, const Share& share) {
    Footprint place;
    coll::Step learning = link.attempt(receive_place(link, share, place));
    co_await learning;
    const Loan packed = borrow_for(link, merge_.services, share.header.bytes);
    co_await link.receive(packed.buffer, share.rank);
    link.throw_if_failed();
    datatype::copy_on_host(in_image(place), packed.buffer);
    coverage_.add(place);
  }

  base::Task<> collect_own() {
    base::Task<> copying = datatype::copy(in_image(own_.place), own_.data);
    co_await copying;
    coverage_.add(own_.place);
    merge_.moved += own_.data.bytes;
  }

  // An answer goes even if it is empty.
  base::Task<> deliver(coll::Call link, const Share& share) {
    Footprint place;
    coll::Step learning = link.attempt(receive_place(link, share, place));
    co_await learning;
    place = place.slice(0, place.bytes_before(end_of_data_));
    const Loan packed = borrow_for(link, merge_.services, place.bytes());
    coll::Call answers = merge_.answers();
    if (link.failed() || place.bytes() == 0) {
      co_await answers.signal(share.rank, coll::nobody);
    } else {
      datatype::copy_on_host(packed.buffer, in_image(place));
      co_await answers.send(packed.buffer, share.rank);
    }
    link.throw_if_failed();
    answers.throw_if_failed();
  }

  base::Task<> deliver_own() {
    const Transfer present = own_.slice(0, own_.place.bytes_before(end_of_data_));
    base::Task<> copying = datatype::copy(present.data, in_image(present.place));
    co_await copying;
    merge_.moved += present.data.bytes;
  }

  void prepare_coverage() {
    try {
      coverage_ = Coverage{range_};
    } catch (...) {
      call_.record(base::current_error());
    }
  }

  base::Task<> write_covered_runs() {
    WriteCount count;
    co_await merge_.chores.run([&] {
      for (Range run = coverage_.next_run(range_.first); !run.empty();
           run = coverage_.next_run(run.end)) {
        const base::Bytes bytes =
            image_.buffer.span().subspan(run.first - range_.first, run.bytes());
        merge_.storage.file().write(run.first, bytes);
        count.add(run);
      }
    });
    merge_.storage.announce_if_scattered(count);
  }

  base::Task<> read_image() {
    return merge_.chores.run([this] {
      const std::size_t got = merge_.storage.file().read(range_.first, image_.buffer.span());
      end_of_data_ = Range::at(range_.first, got).end;
    });
  }

  base::Task<> guarded(base::Task<> work) {
    return merge_.storage.guarded(merge_.chores, merge_.direction, range_, std::move(work));
  }

  Buffer in_image(const Footprint& place) const { return place.in(image_.buffer, range_.first); }

  Merge& merge_;
  WindowIndex window_;
  Transfer own_;
  coll::Call call_;  // Fails if the whole window does.

  std::vector<Share> shares_;  // Those of the other ranks.
  Range range_;                // From the first byte of any share to the last.
  Loan image_;
  Coverage coverage_;
  Offset end_of_data_ = 0;
};

}  // namespace

base::Task<> aggregate(Merge& merge) {
  base::Failure failure;
  const coll::Rank rank = merge.call.rank();
  for (WindowIndex window = merge.plan.next_window_of(rank, 0); window != Plan::none;
       window = merge.plan.next_window_of(rank, window + 1)) {
    WindowService service{merge, window};
    base::Task<> serving = service.run();
    co_await failure.attempt(serving);
  }
  failure.throw_if_any();
}

}  // namespace weft::io
