#include "gpu/engine/dma_step.hpp"

#include <algorithm>
#include <cstdint>
#include <span>

#include "gpu/context.hpp"
#include "gpu/engine/arena.hpp"

namespace weft::gpu {
namespace {

constexpr std::size_t bounce_bytes = base::mebibyte;

// Pinned memory for a copy of the flags of so many bytes.
class HostFlags {
 public:
  HostFlags(Context& context, std::size_t bytes)
      : count_{base::divide_up(bytes, arena_granule_bytes)}, block_{context.pinned_block(size())} {}

  std::byte* data() const { return block_.get(); }
  std::size_t size() const { return count_ * sizeof(std::uint64_t); }

  void fill(std::uint64_t turn) const { std::ranges::fill(flags(), turn); }

  bool all_tiles_hold(std::uint64_t turn) const {
    for (std::size_t flag = 0; flag < count_; flag += tile_bytes / arena_granule_bytes) {
      if (flags()[flag] != turn) {
        return false;
      }
    }
    return true;
  }

 private:
  std::span<std::uint64_t> flags() const {
    return {reinterpret_cast<std::uint64_t*>(data()), count_};
  }

  std::size_t count_;
  Block block_;
};

std::byte* flags_of(const std::byte* in_arena) {
  return reinterpret_cast<std::byte*>(flag_of(in_arena));
}

}  // namespace

base::Task<> wait_for_flags(Context& context, base::Bytes slot, Turn turn) {
  Stream& stream = context.stream(StreamKind::to_host);
  const HostFlags flags{context, slot.size()};
  do {
    turn.arena->throw_if_writer_failed(turn.number);
    stream.copy(flags.data(), flags_of(slot.data()), flags.size());
    co_await stream.finish();
  } while (!flags.all_tiles_hold(turn.number));
}

base::Task<> run_on_copy_engine(Context& context, Step step, Turn turn) {
  const base::Bytes input{step.operands[0], step.bytes};
  if (turn.handoff == Handoff::wait) {
    co_await wait_for_flags(context, input, turn);
  }
  Stream& stream = context.stream(StreamKind::to_host);
  const std::span outputs{step.outputs(), step.header.outputs};
  const Block bounce = context.pinned_block(std::min(input.size(), bounce_bytes));
  for (std::size_t offset = 0; offset < input.size(); offset += bounce_bytes) {
    const std::size_t bytes = std::min(input.size() - offset, bounce_bytes);
    stream.copy(bounce.get(), input.data() + offset, bytes);
    for (std::byte* output : outputs) {
      stream.copy(output + offset, bounce.get(), bytes);
    }
  }
  co_await stream.finish();
  if (turn.handoff == Handoff::signal) {
    const HostFlags flags{context, step.bytes};
    flags.fill(turn.number);
    for (const std::byte* output : outputs) {
      stream.copy(flags_of(output), flags.data(), flags.size());
    }
    co_await stream.finish();
  }
}

}  // namespace weft::gpu
