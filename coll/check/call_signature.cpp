#include "coll/check/call_signature.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace weft::coll {
namespace {

using Sizes = std::vector<std::size_t>;

Sizes for_each_rank(const Team& team, std::size_t bytes) {
  Sizes sizes(team.size(), bytes);
  return sizes;
}

Sizes even_sizes(const Team& team, const Buffer& whole) {
  return for_each_rank(team, whole.bytes / team.size());
}

// All zero where there are no blocks, as away from the root.
Sizes block_sizes(const Team& team, Buffers blocks) {
  Sizes sizes(team.size());
  std::ranges::transform(blocks, sizes.begin(), &Buffer::bytes);
  return sizes;
}

Sizes neighbor_sizes(const Team& team, std::span<const Rank> neighbors, Buffers blocks) {
  Sizes sizes(team.size());
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    if (neighbors[index] != proc_null) {
      sizes[neighbors[index]] += blocks[index].bytes;
    }
  }
  return sizes;
}

CallSignature gathering(const Team& team, const OrInPlace<Buffer>& own, Sizes at_root, Rank root) {
  Sizes with_root(team.size());
  if (root != MPI_ROOT && root != proc_null) {
    with_root[root] = own ? own->bytes : at_root[root];
  }
  return {.root = root, .sends = std::move(with_root), .receives = std::move(at_root)};
}

CallSignature reversed(CallSignature signature) {
  std::swap(signature.sends, signature.receives);
  return signature;
}

CallSignature gathering_at_all(const Team& team, const OrInPlace<Buffer>& send, Sizes receives) {
  const std::size_t own = send ? send->bytes : receives[team.rank()];
  return {.sends = for_each_rank(team, own), .receives = std::move(receives)};
}

}  // namespace

std::size_t CallSignature::own_bytes() const {
  const std::size_t sent = bytes.value_or(std::reduce(sends.begin(), sends.end()));
  return sent != 0 ? sent : std::reduce(receives.begin(), receives.end());
}

CallSignature signature_of(const Team& /*team*/, decltype(&barrier) /*collective*/) {
  return {};
}

CallSignature signature_of(const Team& /*team*/, decltype(&bcast) /*collective*/,
                           const Buffer& data, Rank root) {
  return root == proc_null ? CallSignature{.root = root}
                           : CallSignature{.root = root, .bytes = data.bytes};
}

CallSignature signature_of(const Team& team, decltype(&gather) /*collective*/,
                           const OrInPlace<Buffer>& send, const Buffer& receive, Rank root) {
  return gathering(team, send, even_sizes(team, receive), root);
}

CallSignature signature_of(const Team& team, decltype(&gatherv) /*collective*/,
                           const OrInPlace<Buffer>& send, Buffers receive, Rank root) {
  return gathering(team, send, block_sizes(team, receive), root);
}

CallSignature signature_of(const Team& team, decltype(&scatter) /*collective*/, const Buffer& send,
                           const OrInPlace<Buffer>& receive, Rank root) {
  return reversed(gathering(team, receive, even_sizes(team, send), root));
}

CallSignature signature_of(const Team& team, decltype(&scatterv) /*collective*/, Buffers send,
                           const OrInPlace<Buffer>& receive, Rank root) {
  return reversed(gathering(team, receive, block_sizes(team, send), root));
}

CallSignature signature_of(const Team& team, decltype(&allgather) collective,
                           const OrInPlace<Buffer>& send, const Buffer& receive) {
  if (collective == &allgather) {
    return gathering_at_all(team, send, even_sizes(team, receive));
  }
  return {.sends = even_sizes(team, send.value_or(receive)), .receives = even_sizes(team, receive)};
}

CallSignature signature_of(const Team& team, decltype(&allgatherv) /*collective*/,
                           const OrInPlace<Buffer>& send, Buffers receive) {
  return gathering_at_all(team, send, block_sizes(team, receive));
}

CallSignature signature_of(const Team& team, decltype(&alltoallv) /*collective*/,
                           OrInPlace<Buffers> send, Buffers receive) {
  return {.sends = block_sizes(team, send.value_or(receive)),
          .receives = block_sizes(team, receive)};
}

CallSignature signature_of(const Team& team, decltype(&neighbor_alltoall) /*collective*/,
                           Neighbors neighbors, Buffers send, Buffers receive) {
  return {.sends = neighbor_sizes(team, neighbors.destinations, send),
          .receives = neighbor_sizes(team, neighbors.sources, receive)};
}

CallSignature signature_of(const Team& /*team*/, decltype(&reduce) /*collective*/,
                           const OrInPlace<Buffer>& send, const Buffer& receive,
                           const Reducer& reducer, Rank root) {
  if (root == proc_null) {
    return {.root = root};
  }
  const Buffer& data = send && root != MPI_ROOT ? *send : receive;
  return {.root = root, .bytes = data.bytes, .reducer = &reducer};
}

CallSignature signature_of(const Team& /*team*/, decltype(&allreduce) /*collective*/,
                           const OrInPlace<Buffer>& send, const Buffer& receive,
                           const Reducer& reducer) {
  return {.bytes = send.value_or(receive).bytes, .reducer = &reducer};
}

// The two sides of an intercommunicator cut the data each in its own way.
CallSignature signature_of(const Team& team, decltype(&reduce_scatter) /*collective*/,
                           const OrInPlace<Buffer>& /*send*/, const Buffer& /*receive*/,
                           std::span<const std::size_t> bounds, const Reducer& reducer) {
  CallSignature signature{.bytes = bounds.back(), .reducer = &reducer};
  if (!team.is_inter()) {
    signature.sends.resize(team.size());
    std::ranges::transform(bounds.subspan(1), bounds, signature.sends.begin(), std::minus{});
    signature.receives = for_each_rank(team, signature.sends[team.rank()]);
  }
  return signature;
}

}  // namespace weft::coll
