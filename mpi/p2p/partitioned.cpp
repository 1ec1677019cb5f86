#include "mpi/p2p/partitioned.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/bytes.hpp"
#include "mpi/p2p/wait_description.hpp"
#include "runtime/engine.hpp"

namespace weft::mpi {
namespace {

// Announcements are numbered with the user's tag. Partitions take the numbers above every such tag,
// and no process lives long enough to use them up.
std::uint64_t reserve_numbers(std::size_t count) {
  static std::atomic<std::uint64_t> next{std::uint64_t{1} << 32};
  return next.fetch_add(count, std::memory_order_relaxed);
}

pml::Tag tag_numbered(std::uint64_t number) {
  return pml::internal_tag(pml::InternalTagSpace::partitioned, number);
}

pml::Tag announcement_tag(pml::Tag users) {
  return tag_numbered(static_cast<std::uint64_t>(users));
}

base::Task<> announce(base::Ref<Communicator> communicator, pml::Rank to, pml::Tag tag,
                      Partitioning partitioning) {
  base::Task<> sending = communicator->context().send(
      datatype::Buffer::on_host(base::bytes_of(partitioning)), to, announcement_tag(tag));
  co_await sending;
}

void check_partition(int partition, std::size_t partitions) {
  if (partition < 0 || std::cmp_greater_equal(partition, partitions)) {
    base::fail(MPI_ERR_ARG, "there is no partition {} among the request's {}", partition,
               partitions);
  }
}

[[noreturn]] void throw_cannot_cancel() {
  base::fail(MPI_ERR_REQUEST, "a partitioned operation cannot be cancelled; complete it instead");
}

// Every partition is waited for before any error is thrown, because all use the program's buffer.
template <class Parts>
base::Task<> await_all(Parts& parts) {
  for (pml::Request& part : parts) {
    co_await part.settled();
  }
  for (const pml::Request& part : parts) {
    part.throw_if_failed();
  }
}

}  // namespace

PartitionedSend::PartitionedSend(Communicator& communicator, MessageArgs whole, int partitions)
    : Request{&outcome_, &communicator}, whole_{std::move(whole)}, sends_(partitions) {
  partitioning_ = {.first_number = reserve_numbers(sends_.size()),
                   .partitions = sends_.size(),
                   .bytes_each = sends_.empty() ? 0 : whole_.data.bytes / sends_.size()};
  if (whole_.peer != MPI_PROC_NULL) {
    // An unconnected communicator must fail this call, not the task.
    communicator.context().pml().scheduler().detach(
        announce(base::Ref{communicator}, whole_.peer, whole_.tag, partitioning_));
  }
}

void PartitionedSend::mark_ready(int partition) {
  if (!active()) {
    base::fail(MPI_ERR_REQUEST, "the request is not active; call MPI_Start first");
  }
  check_partition(partition, partitioning_.partitions);
  if (ready_[partition]) {
    base::fail(MPI_ERR_ARG, "partition {} has been marked ready already", partition);
  }
  const MessageArgs part{
      whole_.data.slice(partition * partitioning_.bytes_each, partitioning_.bytes_each),
      whole_.peer, tag_numbered(partitioning_.first_number + partition)};
  wait_for_default_stream_if_asked(communicator()->engine(), part.data);
  start_send(*communicator(), sends_[partition], part);
  ready_[partition] = true;
}

void PartitionedSend::cancel() {
  throw_cannot_cancel();
}

hang::WaitDescription PartitionedSend::wait_description() const {
  return {base::format("{}, with {} of {} partitions ready",
                       describe_send_wait(*communicator(), whole_).text,
                       std::ranges::count(ready_, true), ready_.size())};
}

void PartitionedSend::begin() {
  ready_.assign(partitioning_.partitions, false);
  for (pml::Send& send : sends_) {
    send.reset();
  }
  communicator()->engine().scheduler().start(await_all(sends_), outcome_);
}

PartitionedReceive::PartitionedReceive(Communicator& communicator, MessageArgs whole,
                                       int partitions)
    : Request{&outcome_, &communicator},
      whole_{std::move(whole)},
      partitions_{static_cast<std::size_t>(partitions)} {
  if (whole_.peer == MPI_ANY_SOURCE) {
    base::fail(MPI_ERR_RANK, "a partitioned receive cannot be from MPI_ANY_SOURCE");
  }
  if (whole_.peer != MPI_PROC_NULL) {
    communicator.context().pml().scheduler().detach(
        receive_partitioning(base::Ref{communicator}, whole_.peer, whole_.tag, announcement_));
  }
}

// The task outlives a request that is freed early, or the next request would get this announcement.
base::Task<> PartitionedReceive::receive_partitioning(base::Ref<Communicator> communicator,
                                                      pml::Rank from, pml::Tag tag,
                                                      std::shared_ptr<Announcement> announcement) {
  base::Task<pml::Status> receiving = communicator->context().receive(
      datatype::Buffer::on_host(base::bytes_of(announcement->partitioning)), from,
      announcement_tag(tag));
  co_await receiving;
  announcement->received.finish();
}

bool PartitionedReceive::has_arrived(int partition) const {
  check_partition(partition, partitions_);
  if (!active() || done()) {
    return true;
  }
  if (receives_.empty()) {
    return false;
  }
  // An empty partition too arrives only once it is sent, so assume sizes that make equal totals.
  const bool empty = whole_.data.bytes == 0 || announcement_->partitioning.bytes_each == 0;
  const std::size_t ours = empty ? receives_.size() : whole_.data.bytes / partitions_;
  const std::size_t theirs = empty ? partitions_ : announcement_->partitioning.bytes_each;
  const std::size_t end =
      std::min(base::divide_up((partition + 1) * ours, theirs), receives_.size());
  for (std::size_t index = partition * ours / theirs; index < end; ++index) {
    if (!receives_[index].done()) {
      return false;
    }
  }
  return true;
}

void PartitionedReceive::cancel() {
  throw_cannot_cancel();
}

std::optional<pml::Rank> PartitionedReceive::awaited_source() const {
  const bool waits = !announcement_->received.done() ||
                     std::ranges::any_of(receives_, &pml::Receive::is_unmatched);
  return waits && !done() ? std::optional{whole_.peer} : std::nullopt;
}

// Once the announcement has arrived, the receives are about to be posted.
bool PartitionedReceive::is_receiving() const {
  return (announcement_->received.done() &&
          receives_.size() < announcement_->partitioning.partitions) ||
         std::ranges::any_of(receives_, is_under_way);
}

hang::WaitDescription PartitionedReceive::wait_description() const {
  return describe_receive_wait(*communicator(), whole_.peer, whole_.tag);
}

void PartitionedReceive::begin() {
  wait_for_default_stream_if_asked(communicator()->engine(), whole_.data);
  communicator()->engine().scheduler().start(run(), outcome_);
}

base::Task<> PartitionedReceive::run() {
  if (whole_.peer == MPI_PROC_NULL) {
    outcome_.status = proc_null_status;
    co_return;
  }
  co_await announcement_->received;
  const Partitioning& partitioning = announcement_->partitioning;
  while (receives_.size() < partitioning.partitions) {
    receives_.emplace_back();
  }

  // What lies past the end of the buffer gets an empty slice, and so fails as truncated.
  std::size_t start = 0;
  std::uint64_t number = partitioning.first_number;
  for (pml::Receive& receive : receives_) {
    const std::size_t bytes = std::min(partitioning.bytes_each, whole_.data.bytes - start);
    communicator()->context().start_receive(receive, whole_.data.slice(start, bytes), whole_.peer,
                                            tag_numbered(number++));
    start += bytes;
  }
  outcome_.status = {.source = whole_.peer, .tag = whole_.tag, .bytes = start};
  base::Task<> all = await_all(receives_);
  co_await all;
}

}  // namespace weft::mpi
