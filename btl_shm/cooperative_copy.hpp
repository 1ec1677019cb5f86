// A large copy, cut into chunks that its receiver and its sender claim, so that either can finish
// it alone and both together take half the time.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/bytes.hpp"

namespace weft::btl_shm {

class Chunks {
 public:
  explicit Chunks(std::size_t bytes);

  std::size_t count() const { return base::divide_up(bytes_, chunk_bytes_); }
  std::size_t offset_of(std::size_t chunk) const { return chunk * chunk_bytes_; }
  std::size_t bytes_of(std::size_t chunk) const;

 private:
  std::size_t bytes_;
  std::size_t chunk_bytes_;
};

// It lies in the receiver's segment. The receiver claims from the front and the sender from the
// back, so that a buffer which is used again finds each half in the same core's cache.
class alignas(base::false_sharing_range) CooperativeCopy {
 public:
  enum class Generation : std::uint32_t {};

  // For the receiver, which starts with chunk 0 claimed.
  Generation open(std::size_t chunks);
  std::optional<std::size_t> claim_front();

  // Lets nobody claim more, and returns the first of the chunks that the sender has claimed.
  std::size_t close();

  // How many chunks the sender has finished, and whether it failed to write one.
  std::size_t finished_chunks() const { return finished_chunks_.load(std::memory_order_acquire); }
  bool sender_failed() const { return sender_failed_.load(std::memory_order_relaxed); }

  // For the sender, which may be so late that the record serves another copy: it then gets nothing.
  // A claim holds the record until finish_chunk().
  std::optional<std::size_t> claim_back(Generation generation);
  void finish_chunk(bool written);

 private:
  // The chunks from `front` up to `back` are unclaimed.
  struct alignas(std::uint64_t) Claims {
    Generation generation;
    std::uint16_t front;
    std::uint16_t back;
  };

  static_assert(std::atomic<Claims>::is_always_lock_free);

  std::atomic<Claims> claims_;
  std::atomic<std::uint32_t> finished_chunks_;
  std::atomic<bool> sender_failed_;
};

}  // namespace weft::btl_shm
