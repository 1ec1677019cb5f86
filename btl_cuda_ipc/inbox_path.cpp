#include "btl_cuda_ipc/inbox_path.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>

#include "base/range_allocator.hpp"
#include "datatype/copy/copy.hpp"
#include "datatype/copy/kernel_copy.hpp"
#include "gpu/engine/dma_step.hpp"

namespace weft::btl_cuda_ipc {
namespace {

using datatype::Buffer;

// With more senders than inboxes of this size, the first to send get them.
constexpr std::size_t smallest_inbox = 512 * base::kibibyte;

// Slots go back to their sender when so many, or this part of the inbox, have been emptied.
constexpr std::size_t most_released_slots = 48;
constexpr std::size_t releases_per_inbox = 8;

template <class Inbox>
std::unique_ptr<Inbox>& place_of(Peer peer, std::vector<std::unique_ptr<Inbox>>& inboxes) {
  inboxes.resize(std::max(inboxes.size(), boot::index_of(peer) + 1));
  return inboxes[boot::index_of(peer)];
}

bool runs_kernels_freely(const gpu::Context* context) {
  return context != nullptr && context->has_kernels() && context->engine().is_concurrent();
}

}  // namespace

std::size_t inbox_bytes_among(int ranks) {
  const std::size_t share = gpu::Arena::inbox_bytes / std::max(ranks - 1, 1);
  return std::max(share - share % gpu::arena_granule_bytes, smallest_inbox);
}

// From a receiver, whenever it opens or closes an inbox.
struct InboxPath::StateHeader {
  static constexpr auto kind = btl::PacketKind::ipc_inbox_state;
  gpu::ArenaKey arena;
  base::OffsetRange inbox;
  std::uint64_t first_turn;
  bool is_open;
};

// It fits one cache line of the host transport.
struct InboxPath::MessageHeader {
  static constexpr auto kind = btl::PacketKind::ipc_inbox;
  std::uint64_t turn;
  std::uint32_t slot;
  std::uint32_t offset;  // In the arena.
  std::uint32_t bytes;
  InnerHeader inner_header;
};

struct InboxPath::ReleaseHeader {
  static constexpr auto kind = btl::PacketKind::ipc_inbox_release;
  std::uint32_t count = 0;
  std::array<std::uint32_t, most_released_slots> slots{};
};

struct InboxPath::OwnInbox {
  bool is_on(const gpu::Context& context) const { return arena->key().gpu == context.uuid(); }

  gpu::Arena* arena = nullptr;  // Null until the inbox has been made.
  gpu::Arena::Block block;
  gpu::Context* context = nullptr;
  base::RateLimiter retry_limiter;
  bool is_being_made = false;
  StateHeader state{};
  ReleaseHeader emptied;
  std::size_t emptied_bytes = 0;
};

struct InboxPath::PeerInbox {
  // A receiver that drops a message releases its slot at once, perhaps before the write has ended.
  struct Slot {
    base::OffsetRange range;
    int users = 0;
  };

  explicit PeerInbox(const StateHeader& header)
      : arena{header.arena}, room{header.inbox}, last_turn{header.first_turn} {}

  std::optional<std::uint32_t> take_slot(std::size_t bytes) {
    const auto range = room.allocate(base::round_up(bytes, gpu::arena_granule_bytes));
    if (!range) {
      return std::nullopt;
    }
    if (unused_slots.empty()) {
      unused_slots.push_back(slots.size());
      slots.emplace_back();
    }
    const std::uint32_t slot = unused_slots.back();
    unused_slots.pop_back();
    slots[slot] = {*range, 2};
    return slot;
  }

  void release(std::uint32_t slot) {
    if (--slots[slot].users == 0) {
      room.free(slots[slot].range);
      unused_slots.push_back(slot);
    }
  }

  gpu::ArenaKey arena;
  base::RangeAllocator room;
  std::uint64_t last_turn;
  bool is_open = false;
  std::vector<Slot> slots;
  std::vector<std::uint32_t> unused_slots;

  // The arena, as the latest payload's context addresses it.
  gpu::Context* context = nullptr;
  btl::IpcMapping mapping;
};

// It takes any destination, as it must: the sender may have reused its buffer by now.
class InboxPath::InboxPayload final : public btl::RemotePayload {
 public:
  InboxPayload(InboxPath& path, Peer sender, const MessageHeader& message)
      : path_{path}, sender_{sender}, message_{message} {}

  ~InboxPayload() override { path_.release(sender_, message_); }

  std::optional<profile::Path> own_path() const override { return profile::Path::ipc; }

  base::Task<bool> get(Buffer destination) override {
    OwnInbox& inbox = *path_.own_inboxes_[boot::index_of(sender_)];
    if (runs_kernels_freely(destination.device) && inbox.is_on(*destination.device)) {
      const Buffer slot{inbox.arena->data() + message_.offset, destination.bytes};
      base::Task<> taking = datatype::kernel_copy(*destination.device, destination, slot,
                                                  {gpu::Handoff::wait, message_.turn, inbox.arena});
      co_await taking;
    } else {
      path_.note_receiving(sender_, destination);
      base::Task<> taking = path_.take_without_kernel(inbox, message_, destination);
      co_await taking;
    }
    co_return true;
  }

 private:
  InboxPath& path_;
  Peer sender_;
  MessageHeader message_;
};

InboxPath::InboxPath(const ControlChannel& control, ArenaTable& arenas,
                     gpu::ContextRegistry& contexts, boot::PeerTable& peer_table,
                     std::size_t inbox_bytes)
    : control_{control},
      arenas_{arenas},
      contexts_{contexts},
      peer_table_{peer_table},
      inbox_bytes_{inbox_bytes} {
  control_.dispatcher.on(*this, &InboxPath::on_state);
  control_.dispatcher.on(*this, &InboxPath::on_message);
  control_.dispatcher.on(*this, &InboxPath::on_release);
}

InboxPath::~InboxPath() = default;

bool InboxPath::can_reach(Peer receiver, gpu::Context& context) {
  const std::size_t index = boot::index_of(receiver);
  PeerInbox* const inbox = index < peer_inboxes_.size() ? peer_inboxes_[index].get() : nullptr;
  if (inbox == nullptr || !inbox->is_open || !runs_kernels_freely(&context)) {
    return false;
  }
  if (inbox->context != &context || !inbox->mapping) {
    inbox->context = &context;
    inbox->mapping = arenas_.attach(receiver, inbox->arena, context);
  }
  return inbox->mapping != nullptr;
}

bool InboxPath::send_rts(Peer receiver, btl::Header header, const Buffer& payload,
                         base::Completion& released) {
  PeerInbox& inbox = *peer_inboxes_[boot::index_of(receiver)];
  const std::optional<std::uint32_t> slot = inbox.take_slot(payload.bytes);
  if (!slot) {
    return false;
  }
  const MessageHeader message{++inbox.last_turn, *slot,
                              static_cast<std::uint32_t>(inbox.slots[*slot].range.offset),
                              static_cast<std::uint32_t>(payload.bytes), InnerHeader{header}};
  control_.send(receiver, message);
  const Buffer in_inbox{inbox.mapping.get() + message.offset, payload.bytes};
  control_.scheduler.start(push(receiver, in_inbox, payload, *slot, message.turn), released);
  return true;
}

base::Task<> InboxPath::push(Peer receiver, Buffer to, Buffer from, std::uint32_t slot,
                             std::uint64_t turn) {
  PeerInbox& inbox = *peer_inboxes_[boot::index_of(receiver)];
  try {
    base::Task<> writing =
        datatype::kernel_copy(*from.device, to, from, {gpu::Handoff::signal, turn});
    co_await writing;
  } catch (...) {
    // The slot stays out of use, since a kernel may yet write to it.
    arenas_.report_failed_write(receiver, inbox.arena, turn);
    throw;
  }
  inbox.release(slot);
}

void InboxPath::note_receiving(Peer sender, const Buffer& destination) {
  if (inbox_bytes_ == 0 || !peer_table_.is_of_own_job(sender)) {
    return;
  }
  std::unique_ptr<OwnInbox>& inbox = place_of(sender, own_inboxes_);
  if (!inbox) {
    inbox = std::make_unique<OwnInbox>();
  }
  const bool wants_inbox = runs_kernels_freely(destination.device);
  if (inbox->arena != nullptr) {
    const bool is_open = wants_inbox && inbox->is_on(*destination.device);
    if (std::exchange(inbox->state.is_open, is_open) != is_open) {
      control_.send(sender, inbox->state);
    }
  } else if (wants_inbox && !inbox->is_being_made && inbox->retry_limiter.is_due()) {
    control_.scheduler.detach(make_inbox(sender, *inbox, *destination.device));
  }
}

base::Task<> InboxPath::make_inbox(Peer sender, OwnInbox& inbox, gpu::Context& context) {
  inbox.is_being_made = true;
  gpu::Arena* const arena = co_await arenas_.own(context);
  inbox.is_being_made = false;
  if (arena != nullptr) {
    inbox.block = arena->allocate(gpu::ArenaRegion::inboxes, inbox_bytes_);
  }
  if (inbox.block) {
    inbox.arena = arena;
    inbox.context = &context;
    inbox.state = {arena->key(), inbox.block.range(), arena->first_turn_for_inbox(), true};
    control_.send(sender, inbox.state);
  }
}

// For a destination on the host or on another GPU. The host reads the flags itself.
base::Task<> InboxPath::take_without_kernel(OwnInbox& inbox, const MessageHeader& message,
                                            Buffer destination) {
  std::byte* const start = inbox.arena->data() + message.offset;
  if (!inbox.context->alive()) {
    inbox.context = contexts_.context_of(start);
  }
  base::Task<> waiting = gpu::wait_for_flags(*inbox.context, {start, destination.bytes},
                                             {gpu::Handoff::wait, message.turn, inbox.arena});
  co_await waiting;
  const Buffer slot{start, destination.bytes, inbox.context};
  co_await datatype::copy(destination, slot);
}

void InboxPath::release(Peer sender, const MessageHeader& message) {
  OwnInbox& inbox = *own_inboxes_[boot::index_of(sender)];
  inbox.emptied.slots[inbox.emptied.count++] = message.slot;
  inbox.emptied_bytes += message.bytes;
  if (inbox.emptied.count == most_released_slots ||
      inbox.emptied_bytes >= inbox_bytes_ / releases_per_inbox) {
    control_.send(sender, inbox.emptied);
    inbox.emptied.count = 0;
    inbox.emptied_bytes = 0;
  }
}

void InboxPath::on_state(const StateHeader& header, btl::Packet& packet) {
  std::unique_ptr<PeerInbox>& inbox = place_of(packet.source, peer_inboxes_);
  if (!inbox) {
    inbox = std::make_unique<PeerInbox>(header);
  }
  inbox->is_open = header.is_open;
}

void InboxPath::on_message(const MessageHeader& header, btl::Packet& packet) {
  header.inner_header.deliver(control_.dispatcher, packet.source,
                              std::make_unique<InboxPayload>(*this, packet.source, header));
}

void InboxPath::on_release(const ReleaseHeader& header, btl::Packet& packet) {
  for (const std::uint32_t slot : std::span{header.slots}.first(header.count)) {
    peer_inboxes_[boot::index_of(packet.source)]->release(slot);
  }
}

}  // namespace weft::btl_cuda_ipc
