#include "coll/check/call_signature.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace weft::coll {
namespace {

using BlockList = std::vector<Buffer>;

BlockList for_each_rank(const Team& team, const Buffer& block) {
  BlockList blocks(team.size(), block);
  return blocks;
}

BlockList even_blocks(const Team& team, const Buffer& whole) {
  BlockList blocks(team.size());
  const std::size_t bytes = whole.bytes / team.size();
  for (std::size_t rank = 0; bytes != 0 && rank < blocks.size(); ++rank) {
    blocks[rank] = whole.slice(rank * bytes, bytes);
  }
  return blocks;
}

// All empty where there are no blocks, as away from the root.
BlockList listed_blocks(const Team& team, Buffers listed) {
  BlockList blocks(team.size());
  std::ranges::copy(listed, blocks.begin());
  return blocks;
}

BlockList neighbor_sizes(const Team& team, std::span<const Rank> neighbors, Buffers blocks) {
  BlockList sizes(team.size());
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    if (neighbors[index] != proc_null) {
      sizes[neighbors[index]].bytes += blocks[index].bytes;
    }
  }
  return sizes;
}

std::size_t bytes_in(const BlockList& blocks) {
  return std::transform_reduce(blocks.begin(), blocks.end(), std::size_t{0}, std::plus{},
                               std::mem_fn(&Buffer::bytes));
}

CallSignature gathering(const Team& team, const OrInPlace<Buffer>& own, BlockList at_root,
                        Rank root) {
  BlockList with_root(team.size());
  if (root != MPI_ROOT && root != proc_null) {
    with_root[root] = own.value_or(at_root[root]);
  }
  return {.root = root, .sends = std::move(with_root), .receives = std::move(at_root)};
}

CallSignature reversed(CallSignature signature) {
  std::swap(signature.sends, signature.receives);
  return signature;
}

CallSignature gathering_at_all(const Team& team, const OrInPlace<Buffer>& send,
                               BlockList receives) {
  const Buffer own = send ? *send : receives[team.rank()];
  return {.sends = for_each_rank(team, own), .receives = std::move(receives)};
}

}  // namespace

std::size_t CallSignature::own_bytes() const {
  const std::size_t sent = bytes.value_or(bytes_in(sends));
  return sent != 0 ? sent : bytes_in(receives);
}

CallSignature signature_of(const Team& /*team*/, decltype(&barrier) /*collective*/) {
  return {};
}

CallSignature signature_of(const Team& /*team*/, decltype(&bcast) /*collective*/,
                           const Buffer& data, Rank root) {
  return root == proc_null ? CallSignature{.root = root}
                           : CallSignature{.root = root, .bytes = data.bytes, .broadcast = data};
}

CallSignature signature_of(const Team& team, decltype(&gather) /*collective*/,
                           const OrInPlace<Buffer>& send, const Buffer& receive, Rank root) {
  return gathering(team, send, even_blocks(team, receive), root);
}

CallSignature signature_of(const Team& team, decltype(&gatherv) /*collective*/,
                           const OrInPlace<Buffer>& send, Buffers receive, Rank root) {
  return gathering(team, send, listed_blocks(team, receive), root);
}

CallSignature signature_of(const Team& team, decltype(&scatter) /*collective*/, const Buffer& send,
                           const OrInPlace<Buffer>& receive, Rank root) {
  return reversed(gathering(team, receive, even_blocks(team, send), root));
}

CallSignature signature_of(const Team& team, decltype(&scatterv) /*collective*/, Buffers send,
                           const OrInPlace<Buffer>& receive, Rank root) {
  return reversed(gathering(team, receive, listed_blocks(team, send), root));
}

CallSignature signature_of(const Team& team, decltype(&allgather) collective,
                           const OrInPlace<Buffer>& send, const Buffer& receive) {
  if (collective == &allgather) {
    return gathering_at_all(team, send, even_blocks(team, receive));
  }
  return {.sends = even_blocks(team, send.value_or(receive)),
          .receives = even_blocks(team, receive)};
}

CallSignature signature_of(const Team& team, decltype(&allgatherv) /*collective*/,
                           const OrInPlace<Buffer>& send, Buffers receive) {
  return gathering_at_all(team, send, listed_blocks(team, receive));
}

CallSignature signature_of(const Team& team, decltype(&alltoallv) /*collective*/,
                           OrInPlace<Buffers> send, Buffers receive) {
  return {.sends = listed_blocks(team, send.value_or(receive)),
          .receives = listed_blocks(team, receive)};
}

CallSignature signature_of(const Team& team, decltype(&neighbor_alltoall) /*collective*/,
                           Neighbors neighbors, Buffers send, Buffers receive) {
  return {.sends = neighbor_sizes(team, neighbors.destinations, send),
          .receives = neighbor_sizes(team, neighbors.sources, receive),
          .has_sizes_only = true};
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
  CallSignature signature{.bytes = bounds.back(), .reducer = &reducer, .has_sizes_only = true};
  if (!team.is_inter()) {
    for (Rank rank = 0; rank < team.size(); ++rank) {
      signature.sends.push_back({.bytes = bounds[rank + 1] - bounds[rank]});
    }
    signature.receives = for_each_rank(team, signature.sends[team.rank()]);
  }
  return signature;
}

}  // namespace weft::coll
