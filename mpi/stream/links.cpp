#include "mpi/stream/links.hpp"

#include <algorithm>
#include <string_view>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/slow_path.hpp"
#include "base/text.hpp"
#include "coll/values.hpp"
#include "datatype/copy/copy.hpp"
#include "datatype/layout.hpp"
#include "gpu/context.hpp"
#include "mpi/comm/constructors.hpp"
#include "mpi/stream/staging.hpp"
#include "runtime/engine.hpp"

namespace weft::stream {
namespace {

constexpr std::size_t default_tags = 8;
constexpr std::size_t most_tags = 1024;
constexpr std::size_t largest_limit = 256 * base::mebibyte;
constexpr std::size_t slot_alignment = 256;

std::size_t number_in(const mpi::Info& info, std::string_view key, std::size_t fallback,
                      std::size_t most) {
  const std::optional<std::string_view> text = info.find(key);
  if (!text) {
    return fallback;
  }
  const std::optional<std::size_t> number = base::parse_bytes(*text);
  if (!number || *number > most) {
    base::fail(MPI_ERR_INFO_VALUE, "the info key {} is {:?}, and must be a number from 0 to {}",
               key, *text, most);
  }
  return *number;
}

struct LinkCard {
  std::optional<btl::MemoryKey> key;
  gpu::cu::Uuid gpu;
};

std::shared_ptr<Links> without_links(std::string_view why) {
  base::announce(base::SlowPath::relayed_enqueue,
                 "enqueued calls go through host memory despite weft_direct_limit, because {}",
                 why);
  return nullptr;
}

// The mapping of a peer's earlier links, at the same address, may still be waiting to be closed.
btl::IpcMapping attach_links(btl::DeviceIpc& remote, btl::Peer owner, const btl::MemoryKey& key,
                             gpu::Context& context) {
  if (btl::IpcMapping mapping = remote.attach(owner, key, context)) {
    return mapping;
  }
  context.hurry_deferred_frees();
  return remote.attach(owner, key, context);
}

}  // namespace

DirectTerms DirectTerms::from(const mpi::Info& info) {
  const std::size_t limit = number_in(info, "weft_direct_limit", 0, largest_limit);
  const std::size_t tags = number_in(info, "weft_direct_tags", default_tags, most_tags);
  return limit == 0 ? DirectTerms{} : DirectTerms{limit, tags};
}

base::Task<std::shared_ptr<Links>> Links::connect(mpi::Communicator& communicator,
                                                  DirectTerms terms, gpu::Context* context) {
  const mpi::Sides<DirectTerms> all_terms =
      co_await mpi::gather_from_sides(mpi::blocking_call(communicator), terms);
  const auto differs = [&](const DirectTerms& other) { return other != terms; };
  if (std::ranges::any_of(all_terms.local, differs) ||
      std::ranges::any_of(all_terms.remote, differs)) {
    base::fail(MPI_ERR_INFO_VALUE,
               "the ranks' streams differ in weft_direct_limit or weft_direct_tags");
  }
  if (terms.limit == 0) {
    co_return nullptr;
  }
  const int size = communicator.size();
  if (communicator.is_inter() || static_cast<std::size_t>(size) > most_handovers ||
      !communicator.team().on_one_node()) {
    co_return without_links("the communicator is not one group of 16 ranks or fewer on one node");
  }

  const auto links = std::make_shared<Links>(terms, communicator.rank(), size, *context);
  co_await links->allocate();
  btl::DeviceIpc* remote = communicator.engine().collectives().device_ipc();
  LinkCard own{.gpu = context->uuid()};
  if (std::byte* memory = links->memory_[links->rank_].get(); memory != nullptr && remote) {
    own.key = remote->expose({.address = memory, .bytes = links->total_bytes(), .device = context},
                             btl::MapPolicy::regardless);
  }
  const auto cards = co_await coll::allgather_values(mpi::blocking_call(communicator), own);
  for (int peer = 0; peer < size; ++peer) {
    const LinkCard& card = cards[peer];
    if (peer != links->rank_ && own.key && card.key) {
      links->memory_[peer] =
          attach_links(*remote, communicator.group().members()[peer], *card.key, *context);
    }
    links->between_gpus_ = links->between_gpus_ || card.gpu != own.gpu;
  }
  const int missing = static_cast<int>(std::ranges::count(links->memory_, nullptr));
  const auto gaps = co_await coll::allgather_values(mpi::blocking_call(communicator), missing);
  if (own.key) {
    remote->release(*own.key);
  }
  if (std::ranges::max(gaps) != 0) {
    co_return without_links("the ranks cannot all allocate and map each other's GPU memory");
  }
  links->pending_wait_.emplace();
  co_return links;
}

Links::Links(DirectTerms terms, int rank, int size, gpu::Context& context)
    : terms_{terms},
      slot_bytes_{base::round_up(terms.limit, slot_alignment)},
      rank_{rank},
      context_{context},
      memory_(size),
      claimed_(2 * link_count()) {}

bool Links::carries(const mpi::MessageArgs& transfer) const {
  if (transfer.peer == pml::any_source || transfer.tag == pml::any_tag) {
    base::fail(transfer.peer == pml::any_source ? MPI_ERR_RANK : MPI_ERR_TAG,
               "an enqueued receive on a stream with weft_direct_limit takes no wildcards");
  }
  return transfer.data.bytes <= terms_.limit &&
         static_cast<std::size_t>(transfer.tag) < terms_.tags;
}

bool Links::carries(const datatype::Reducer& reducer, std::size_t bytes) const {
  return bytes <= terms_.limit && can_fold(reducer.scalar());
}

Handover Links::claim(const mpi::MessageArgs& transfer, bool sending) {
  const auto tag = static_cast<std::size_t>(transfer.tag);
  const Handover made = handover(transfer.data, transfer.peer, tag, sending);
  if (is_claimed(made, sending)) {
    base::fail(MPI_ERR_TAG,
               "a direct {} rank {} with tag {} has yet to be awaited; give this one another tag",
               sending ? "send to" : "receive from", transfer.peer, tag);
  }
  is_claimed(made, sending) = true;
  return made;
}

void Links::release(const Handover& handover, bool sending) {
  is_claimed(handover, sending) = false;
}

std::vector<Handover> Links::to_all(const datatype::Buffer& input) const {
  std::vector<Handover> all;
  all.reserve(memory_.size());
  for (std::size_t peer = 0; peer < memory_.size(); ++peer) {
    all.push_back(handover(input, static_cast<int>(peer), terms_.tags, true));
  }
  return all;
}

Fold Links::fold_into(const datatype::Buffer& result, const datatype::Reducer& reducer) const {
  Fold fold{.arrivals = batch(false), .scalar = reducer.scalar()};
  Handovers& arrivals = fold.arrivals;
  for (; arrivals.count < memory_.size(); ++arrivals.count) {
    arrivals.each[arrivals.count] =
        handover(result, static_cast<int>(arrivals.count), terms_.tags, false);
  }
  if (datatype::address_bits(arrivals.each[0].buffer) % reducer.unit_bytes() != 0) {
    base::fail(MPI_ERR_BUFFER, "the result of a direct allreduce must be aligned for its type");
  }
  arrivals.vectors = result.bytes / reducer.unit_bytes();
  for (std::size_t turn = 0; turn < 2; ++turn) {
    datatype::ReduceArgs& args = fold.by_turn[turn];
    args = {.input_count = arrivals.count, .result_count = 1, .op_kind = reducer.op_kind()};
    args.results[0] = arrivals.each[0].buffer;
    args.vectors.size = result.bytes;
    for (std::uint32_t peer = 0; peer < arrivals.count; ++peer) {
      args.inputs[peer] = arrivals.each[peer].slots + turn * slot_bytes_;
    }
  }
  return fold;
}

Handovers Links::batch(bool sending) const {
  std::byte* const after_ends = memory_[rank_].get() + link_count() * sizeof(LinkEnd);
  return {.sending = sending,
          .between_gpus = between_gpus_,
          .finished_blocks = reinterpret_cast<std::uint32_t*>(after_ends)};
}

// Peers may write to it after we are done, so it is never given to anything else of ours. If it
// cannot be had, this rank's memory stays null.
base::Task<> Links::allocate() {
  memory_[rank_] = allocate_on_device(context_, total_bytes());
  if (!memory_[rank_]) {
    co_return;
  }
  const std::vector<LinkEnd> ends(link_count());
  std::vector<std::byte> image(slots_offset());
  base::copy_bytes(image.data(), std::as_bytes(std::span{ends}));
  const datatype::Buffer front{memory_[rank_].get(), image.size(), &context_};
  base::Task<> upload = datatype::copy(front, datatype::Buffer::on_host(image));
  co_await upload;
}

void Links::check(const datatype::Buffer& buffer) const {
  const bool is_here = buffer.device != nullptr && buffer.device->device() == context_.device();
  if (buffer.bytes != 0 && !(is_here && buffer.contiguous())) {
    base::fail(MPI_ERR_BUFFER,
               "a direct call needs contiguous memory on its stream's GPU; give other messages a "
               "tag of {} or more, or use a stream without weft_direct_limit",
               terms_.tags);
  }
}

Handover Links::handover(const datatype::Buffer& buffer, int peer, std::size_t tag,
                         bool sending) const {
  const datatype::Buffer simple = datatype::simplified(buffer);
  check(simple);
  const std::size_t own_link = peer * (terms_.tags + 1) + tag;
  const std::size_t other_link = rank_ * (terms_.tags + 1) + tag;
  std::byte* const own = memory_[rank_].get();
  std::byte* const other = memory_[peer].get();
  return {.buffer = simple.address,
          .bytes = simple.bytes,
          .slots = (sending ? other : own) + slots_offset() +
                   (sending ? other_link : own_link) * 2 * slot_bytes_,
          .slot_bytes = slot_bytes_,
          .own = reinterpret_cast<LinkEnd*>(own) + own_link,
          .other = reinterpret_cast<LinkEnd*>(other) + other_link};
}

std::size_t Links::slots_offset() const {
  return base::round_up(link_count() * sizeof(LinkEnd) + sizeof(std::uint32_t), slot_alignment);
}

std::size_t Links::total_bytes() const {
  return slots_offset() + link_count() * 2 * slot_bytes_;
}

std::vector<bool>::reference Links::is_claimed(const Handover& handover, bool sending) {
  const auto link = handover.own - reinterpret_cast<const LinkEnd*>(memory_[rank_].get());
  return claimed_[2 * link + (sending ? 1 : 0)];
}

}  // namespace weft::stream
