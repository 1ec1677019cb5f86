#include "mpi/device/mix/buffers.hpp"

#include <algorithm>
#include <iterator>

#include "mpi/device/device_traffic.hpp"

namespace weft::test::mix {
namespace {

using base::kibibyte;
using base::mebibyte;

// Between steps a rank keeps no more than this.
constexpr std::size_t most_bytes_kept = 160 * mebibyte;
constexpr std::size_t most_buffers_kept = 100;

// What a slice may leave unused before it, with its alignment.
constexpr std::size_t largest_gap = 512;

// So much after a step's slices is checked with them, and the rest when the buffer is freed.
constexpr std::size_t bytes_checked_after = 4 * kibibyte;

void check_front(const Buffer& buffer, std::size_t bytes) {
  std::vector<std::byte> actual(std::min(bytes, buffer.memory.size()));
  buffer.memory.read_into(actual);
  CAPTURE(buffer.memory.kind(), buffer.memory.size(), buffer.used);
  CHECK(test::mismatch(actual, {buffer.expected.data(), actual.size()}) == "");
  CHECK(buffer.memory.guards_intact());
}

}  // namespace

void Buffers::begin_step(std::optional<MemoryKind> kind) {
  kind_ = kind;
  for (Buffer& buffer : buffers_) {
    buffer.used = 0;
  }
  while (allocated_bytes() > most_bytes_kept || buffers_.size() > most_buffers_kept) {
    free_one();
  }
}

Slice Buffers::take(std::size_t bytes, std::size_t alignment) {
  const MemoryKind kind = kind_ ? *kind_ : kinds_[random_.between(0, kinds_.size() - 1)];
  Buffer& buffer = with_room_for(bytes + largest_gap, kind);
  const bool is_well_aligned = random_.one_in(2);
  const std::size_t gap = is_well_aligned || random_.one_in(2) ? 0 : random_.between(1, 255);
  const std::size_t offset = base::round_up(buffer.used + gap, is_well_aligned ? 256 : alignment);
  // Even an empty slice keeps its buffer from being freed.
  buffer.used = offset + std::max<std::size_t>(bytes, 1);
  return {&buffer, offset, bytes};
}

Buffer& Buffers::with_room_for(std::size_t bytes, MemoryKind kind) {
  for (Buffer& buffer : buffers_) {
    const bool fits = buffer.memory.kind() == kind && buffer.used + bytes <= buffer.memory.size();
    if (fits && !random_.one_in(3)) {
      return buffer;
    }
  }
  const std::size_t size = std::max(bytes, random_.size(kibibyte, 4 * mebibyte));
  Buffer& buffer =
      buffers_.emplace_back(Buffer{own_memory(kind, size), pattern(random_.next(), size)});
  buffer.memory.write(buffer.expected);
  return buffer;
}

void Buffers::check() const {
  for (const Buffer& buffer : buffers_) {
    if (buffer.used > 0) {
      check_front(buffer, buffer.used + bytes_checked_after);
    }
  }
}

void Buffers::free_one() {
  if (buffers_.empty()) {
    return;
  }
  const auto chosen = std::next(buffers_.begin(), random_.below(static_cast<int>(buffers_.size())));
  if (chosen->used == 0) {
    check_front(*chosen, chosen->memory.size());
    buffers_.erase(chosen);
  }
}

void Buffers::free_all() {
  for (const Buffer& buffer : buffers_) {
    check_front(buffer, buffer.memory.size());
  }
  buffers_.clear();
}

std::size_t Buffers::allocated_bytes() const {
  std::size_t bytes = 0;
  for (const Buffer& buffer : buffers_) {
    bytes += buffer.memory.size();
  }
  return bytes;
}

Words words_of(base::Bytes bytes) {
  Words words(bytes.size() / word_bytes);
  base::copy_bytes(reinterpret_cast<std::byte*>(words.data()),
                   bytes.first(words.size() * word_bytes));
  return words;
}

// Through pointers, since the tests are not optimised.
void add_multiple(Words& sums, const Words& terms, std::uint32_t factor) {
  std::uint32_t* sum = sums.data();
  for (const std::uint32_t *term = terms.data(), *end = term + terms.size(); term != end; ++term) {
    *sum++ += factor * *term;
  }
}

}  // namespace weft::test::mix
