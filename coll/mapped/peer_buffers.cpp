#include "coll/mapped/peer_buffers.hpp"

#include <array>
#include <cstdint>

#include "base/error.hpp"
#include "datatype/op/reducer.hpp"
#include "datatype/portable.hpp"
#include "gpu/stream.hpp"

namespace weft::coll {
namespace {

base::MutableBytes part(base::MutableBytes whole, std::size_t offset, std::size_t bytes,
                        Rank owner) {
  if (offset + bytes > whole.size()) {
    base::fail(MPI_ERR_TRUNCATE, "rank {} gave a buffer of {} bytes where {} or more are needed",
               owner, whole.size(), offset + bytes);
  }
  return whole.subspan(offset, bytes);
}

}  // namespace

base::MutableBytes PeerBuffers::input(Rank rank, std::size_t offset, std::size_t bytes) const {
  return part(members_[rank].input, offset, bytes, rank);
}

base::MutableBytes PeerBuffers::output(Rank rank, std::size_t offset, std::size_t bytes) const {
  return part(members_[rank].output, offset, bytes, rank);
}

void PeerBuffers::copy(base::MutableBytes to, base::Bytes from) {
  if (!from.empty()) {
    copies_.push_back({to.data(), from.data(), from.size()});
  }
}

// A reduction of one input leaves it as it is, whatever the operator.
void PeerBuffers::multicast(std::span<std::byte* const> destinations, base::Bytes from) {
  std::uintptr_t alignment = datatype::address_bits(from.data()) | from.size();
  for (const std::byte* destination : destinations) {
    alignment |= datatype::address_bits(destination);
  }
  constexpr datatype::Primitive word{.scalar = datatype::Scalar::integer32, .bytes = 4};
  constexpr datatype::Primitive byte{.scalar = datatype::Scalar::integer8, .bytes = 1};
  const Reducer identity{datatype::OpKind::sum, alignment % word.bytes == 0 ? word : byte};
  identity.enqueue(stream_, std::array{from.data()}, destinations, from.size());
}

void PeerBuffers::reduce(std::size_t offset, std::size_t bytes,
                         std::span<std::byte* const> results) {
  if (bytes == 0) {
    return;
  }
  std::array<const std::byte*, Reducer::operand_limit> inputs{};
  for (Rank rank = 0; rank < ranks(); ++rank) {
    inputs[rank] = input(rank, offset, bytes).data();
  }
  args_.reducer->enqueue(stream_, std::span{inputs}.first(ranks()), results, bytes);
}

Task<> PeerBuffers::finish() {
  datatype::enqueue_copies(stream_, copies_);
  return stream_.finish();
}

}  // namespace weft::coll
