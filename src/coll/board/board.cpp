#include "coll/board/board.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "profile/counters.hpp"

namespace weft::coll {
namespace {

constexpr std::size_t slot_budget = 4 * base::mebibyte;
constexpr std::size_t smallest_slot = 16 * base::kibibyte;
constexpr std::size_t largest_slot = 64 * base::kibibyte;

}  // namespace

std::size_t Board::slot_bytes_for(int ranks) {
  return std::clamp(std::bit_floor(slot_budget / depth / ranks), smallest_slot, largest_slot);
}

std::size_t Board::flag_bytes_for(int ranks) {
  return sizeof(Head) + ranks * (sizeof(Finished) + depth * sizeof(Notice));
}

std::size_t Board::bytes_for(int ranks) {
  return flag_bytes_for(ranks) + depth * ranks * slot_bytes_for(ranks);
}

bool Board::is_vacant(const base::Mapping& memory) {
  return head_of(memory).users.load(std::memory_order_acquire) == 0;
}

void Board::wipe(const base::Mapping& memory, int ranks) {
  std::memset(memory.data(), 0, flag_bytes_for(ranks));
}

Board::Board(std::shared_ptr<const base::Mapping> memory, pml::Rank rank, int ranks)
    : memory_{std::move(memory)},
      rank_{rank},
      ranks_{ranks},
      slot_bytes_{slot_bytes_for(ranks)},
      finished_{reinterpret_cast<Finished*>(memory_->data() + sizeof(Head))},
      notices_{reinterpret_cast<Notice*>(finished_ + ranks)},
      slots_{memory_->data() + flag_bytes_for(ranks)} {
  head_of(*memory_).users.fetch_add(1, std::memory_order_relaxed);
}

// Release, so that our last reads come before the wipe.
Board::~Board() {
  head_of(*memory_).users.fetch_sub(1, std::memory_order_release);
}

bool Board::look_for_room() {
  std::uint64_t slowest = round_;
  pml::Rank laggard = rank_;
  for (pml::Rank rank = 0; rank < ranks_; ++rank) {
    const std::uint64_t finished = finished_[rank].round.load(std::memory_order_acquire);
    laggard = finished < slowest ? rank : laggard;
    slowest = std::min(slowest, finished);
  }
  all_finished_ = std::max(all_finished_, slowest);
  return round_ <= all_finished_ + depth || keep_waiting_for(laggard);
}

bool Board::keep_waiting_for(pml::Rank rank) const {
  if (profile::measuring() && !members_.empty()) {
    profile::note_waiting_for(boot::index_of(members_[rank].peer));
  }
  return false;
}

bool Board::all_have_posted() {
  // With no branch between the loads, their cache misses overlap.
  int posted = 0;
  for (pml::Rank rank = 0; rank < ranks_; ++rank) {
    posted += static_cast<int>(has_posted(rank));
  }
  if (posted != ranks_) {
    pml::Rank next = 0;
    while (profile::measuring() && next < ranks_ && await_post(next)) {
      ++next;
    }
    return false;
  }
  // A post says that its rank has done with the earlier rounds. So a team whose collectives wait
  // for everybody never has to look for room.
  all_finished_ = round_ - 1;
  return true;
}

}  // namespace weft::coll
