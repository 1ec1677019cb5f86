// Shared memory on which the ranks of one node post data for each other.
//
// A team works in numbered rounds. In each, a rank may post once, to a slot of its own, and read
// what others have posted. Slots are used in rotation, so a fast rank can run a few rounds ahead.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/bytes.hpp"
#include "base/immovable.hpp"
#include "base/shared_segment.hpp"
#include "pml/envelope.hpp"

namespace weft::coll {

// Every rank reads a line of every other in a round, which stops paying somewhere past this.
inline constexpr int board_rank_limit = 256;

enum class Round : std::uint64_t {};

// What a rank has posted.
struct Post {
  base::MutableBytes data;
  std::size_t job_bytes = 0;  // Shows up ranks whose counts differ.
  bool failed = false;
};

class Board : base::Immovable {
 public:
  static std::size_t bytes_for(int ranks);

  // Whether every Board in this memory has been destroyed, in all processes.
  static bool is_vacant(const base::Mapping& memory);

  // Makes vacant memory as good as new.
  static void wipe(const base::Mapping& memory, int ranks);

  Board(std::shared_ptr<const base::Mapping> memory, pml::Rank rank, int ranks);
  ~Board();

  // Lets it tell the profile whom this rank waits for. The list outlives the board.
  void name_members(std::span<const pml::Address> members) { members_ = members; }

  // The most that one post holds.
  std::size_t slot_bytes() const { return slot_bytes_; }

  // Every rank begins every round, and posts in it only when it has read all that it needs of the
  // earlier ones. The last round of a collective must be finished.
  Round begin_round() { return Round{++round_}; }
  void finish_round() { finished_[rank_].round.store(round_, std::memory_order_release); }

  // Whether all have done with what this round's slot held before.
  bool may_post() { return round_ <= all_finished_ + depth || look_for_room(); }

  base::MutableBytes own_slot(std::size_t bytes) const { return slot(Round{round_}, rank_, bytes); }

  void post(std::size_t bytes, std::size_t job_bytes, bool failed) {
    Notice& own = notice(Round{round_}, rank_);
    own.job_bytes = job_bytes;
    own.bytes = static_cast<std::uint32_t>(bytes);
    own.failed = failed;
    own.round.store(round_, std::memory_order_release);
  }

  bool has_posted(pml::Rank rank) const {
    return notice(Round{round_}, rank).round.load(std::memory_order_acquire) == round_;
  }

  // Both are for polling: the time until they return true counts as waiting.
  bool await_post(pml::Rank rank) const { return has_posted(rank) || keep_waiting_for(rank); }
  bool all_have_posted();

  Post read(Round round, pml::Rank rank) const {
    const Notice& posted = notice(round, rank);
    return {slot(round, rank, posted.bytes), posted.job_bytes, posted.failed};
  }

 private:
  static constexpr std::uint64_t depth = 4;

  struct alignas(base::false_sharing_range) Head {
    std::atomic<std::uint32_t> users;
  };

  struct alignas(base::false_sharing_range) Finished {
    std::atomic<std::uint64_t> round;
  };

  // Small data lies beside the flag, so that one transfer between cores brings both.
  struct alignas(base::false_sharing_range) Notice {
    std::atomic<std::uint64_t> round;
    std::uint64_t job_bytes;
    std::uint32_t bytes;
    bool failed;
    alignas(std::uint64_t) std::array<std::byte, 104> data;
  };

  static std::size_t slot_bytes_for(int ranks);
  static std::size_t flag_bytes_for(int ranks);
  static Head& head_of(const base::Mapping& memory) {
    return *reinterpret_cast<Head*>(memory.data());
  }

  std::size_t index(Round round, pml::Rank rank) const {
    return static_cast<std::uint64_t>(round) % depth * ranks_ + rank;
  }

  Notice& notice(Round round, pml::Rank rank) const { return notices_[index(round, rank)]; }

  base::MutableBytes slot(Round round, pml::Rank rank, std::size_t bytes) const {
    auto& small = notice(round, rank).data;
    return {bytes <= small.size() ? small.data() : slots_ + index(round, rank) * slot_bytes_,
            bytes};
  }

  bool look_for_room();
  bool keep_waiting_for(pml::Rank rank) const;  // Returns false.

  std::shared_ptr<const base::Mapping> memory_;
  pml::Rank rank_;
  int ranks_;
  std::size_t slot_bytes_;
  std::span<const pml::Address> members_;

  // In the memory, in this order, after the Head.
  Finished* finished_;
  Notice* notices_;
  std::byte* slots_;

  std::uint64_t round_ = 0;
  std::uint64_t all_finished_ = 0;  // The latest round that nobody is known to need any more.
};

}  // namespace weft::coll
