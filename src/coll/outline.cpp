#include "coll/outline.hpp"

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

Sizes neighbour_sizes(const Team& team, std::span<const Rank> neighbours, Buffers blocks) {
  Sizes sizes(team.size());
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    if (neighbours[index] != nobody) {
      sizes[neighbours[index]] += blocks[index].bytes;
    }
  }
  return sizes;
}

Outline gathering(const Team& team, const OrInPlace<Buffer>& own, Sizes at_root, Rank root) {
  Sizes with_root(team.size());
  if (root != MPI_ROOT && root != nobody) {
    with_root[root] = own ? own->bytes : at_root[root];
  }
  return {.root = root, .sends = std::move(with_root), .receives = std::move(at_root)};
}

Outline reversed(Outline outline) {
  std::swap(outline.sends, outline.receives);
  return outline;
}

Outline gathering_at_all(const Team& team, const OrInPlace<Buffer>& send, Sizes receives) {
  const std::size_t own = send ? send->bytes : receives[team.rank()];
  return {.sends = for_each_rank(team, own), .receives = std::move(receives)};
}

}  // namespace

std::size_t Outline::own_bytes() const {
  const std::size_t sent = bytes.value_or(std::reduce(sends.begin(), sends.end()));
  return sent != 0 ? sent : std::reduce(receives.begin(), receives.end());
}

Outline outline_of(const Team& /*team*/, decltype(&barrier) /*collective*/) {
  return {};
}

Outline outline_of(const Team& /*team*/, decltype(&bcast) /*collective*/, const Buffer& data,
                   Rank root) {
  return root == nobody ? Outline{.root = root} : Outline{.root = root, .bytes = data.bytes};
}

Outline outline_of(const Team& team, decltype(&gather) /*collective*/,
                   const OrInPlace<Buffer>& send, const Buffer& receive, Rank root) {
  return gathering(team, send, even_sizes(team, receive), root);
}

Outline outline_of(const Team& team, decltype(&gatherv) /*collective*/,
                   const OrInPlace<Buffer>& send, Buffers receive, Rank root) {
  return gathering(team, send, block_sizes(team, receive), root);
}

Outline outline_of(const Team& team, decltype(&scatter) /*collective*/, const Buffer& send,
                   const OrInPlace<Buffer>& receive, Rank root) {
  return reversed(gathering(team, receive, even_sizes(team, send), root));
}

Outline outline_of(const Team& team, decltype(&scatterv) /*collective*/, Buffers send,
                   const OrInPlace<Buffer>& receive, Rank root) {
  return reversed(gathering(team, receive, block_sizes(team, send), root));
}

Outline outline_of(const Team& team, decltype(&allgather) collective, const OrInPlace<Buffer>& send,
                   const Buffer& receive) {
  if (collective == &allgather) {
    return gathering_at_all(team, send, even_sizes(team, receive));
  }
  return {.sends = even_sizes(team, send.value_or(receive)), .receives = even_sizes(team, receive)};
}

Outline outline_of(const Team& team, decltype(&allgatherv) /*collective*/,
                   const OrInPlace<Buffer>& send, Buffers receive) {
  return gathering_at_all(team, send, block_sizes(team, receive));
}

Outline outline_of(const Team& team, decltype(&alltoallv) /*collective*/, OrInPlace<Buffers> send,
                   Buffers receive) {
  return {.sends = block_sizes(team, send.value_or(receive)),
          .receives = block_sizes(team, receive)};
}

Outline outline_of(const Team& team, decltype(&neighbour_alltoall) /*collective*/,
                   Neighbours neighbours, Buffers send, Buffers receive) {
  return {.sends = neighbour_sizes(team, neighbours.destinations, send),
          .receives = neighbour_sizes(team, neighbours.sources, receive)};
}

Outline outline_of(const Team& /*team*/, decltype(&reduce) /*collective*/,
                   const OrInPlace<Buffer>& send, const Buffer& receive, const Reducer& reducer,
                   Rank root) {
  if (root == nobody) {
    return {.root = root};
  }
  const Buffer& data = send && root != MPI_ROOT ? *send : receive;
  return {.root = root, .bytes = data.bytes, .reducer = &reducer};
}

Outline outline_of(const Team& /*team*/, decltype(&allreduce) /*collective*/,
                   const OrInPlace<Buffer>& send, const Buffer& receive, const Reducer& reducer) {
  return {.bytes = send.value_or(receive).bytes, .reducer = &reducer};
}

// The two sides of an intercommunicator cut the data each in its own way.
Outline outline_of(const Team& team, decltype(&reduce_scatter) /*collective*/,
                   const OrInPlace<Buffer>& /*send*/, const Buffer& /*receive*/,
                   std::span<const std::size_t> bounds, const Reducer& reducer) {
  Outline outline{.bytes = bounds.back(), .reducer = &reducer};
  if (!team.is_inter()) {
    outline.sends.resize(team.size());
    std::ranges::transform(bounds.subspan(1), bounds, outline.sends.begin(), std::minus{});
    outline.receives = for_each_rank(team, outline.sends[team.rank()]);
  }
  return outline;
}

}  // namespace weft::coll
