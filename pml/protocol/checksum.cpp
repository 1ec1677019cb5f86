#include "pml/protocol/checksum.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>

#include "base/error.hpp"
#include "datatype/copy/copy.hpp"
#include "datatype/copy/scratch.hpp"

namespace weft::pml {
namespace {

// What is on a GPU or has a layout is brought to the host this much at a time.
constexpr std::size_t checksum_chunk_bytes = base::mebibyte;

// Each step is one-to-one both in the sum and in the word, so no later one can hide a change.
std::uint64_t mixed(std::uint64_t sum, std::uint64_t word) {
  constexpr std::uint64_t odd_multiplier = 0x9e3779b97f4a7c15;
  return std::rotl((sum ^ word) * odd_multiplier, 29);
}

std::uint64_t mixed(std::uint64_t sum, base::Bytes bytes) {
  const std::byte* next = bytes.data();
  std::size_t left = bytes.size();
  std::uint64_t word = 0;
  for (; left >= sizeof word; left -= sizeof word, next += sizeof word) {
    std::memcpy(&word, next, sizeof word);
    sum = mixed(sum, word);
  }
  word = 0;
  std::memcpy(&word, next, left);
  return mixed(sum, word);
}

}  // namespace

base::Task<Checksum> checksum_of(datatype::Buffer data) {
  std::uint64_t sum = data.bytes;
  for (std::size_t start = 0; start < data.bytes; start += checksum_chunk_bytes) {
    const datatype::Buffer chunk =
        data.slice(start, std::min(checksum_chunk_bytes, data.bytes - start));
    datatype::Scratch staging;
    const base::Bytes bytes = co_await datatype::bytes_on_host(chunk, staging);
    sum = mixed(sum, bytes);
  }
  co_return Checksum{sum};
}

base::Task<> verify_after(base::Task<> arrival, datatype::Buffer destination, Checksum sent,
                          Status message) {
  co_await arrival;
  const Checksum received = co_await checksum_of(destination);
  if (received != sent) {
    const std::string tag = message.tag >= Tag{0}
                                ? base::format(" (tag {})", static_cast<std::int64_t>(message.tag))
                                : "";
    base::fail(MPI_ERR_OTHER,
               "WEFT_CHECK: the message of {} bytes from rank {}{} differs from what was sent. It "
               "was damaged on the way, or the program changed a buffer that was in use",
               message.bytes, message.source, tag);
  }
}

}  // namespace weft::pml
