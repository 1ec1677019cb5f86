// What the ranks of a collective call must agree on, as one rank sees it.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "coll/collectives.hpp"
#include "datatype/op/reducer.hpp"

namespace weft::coll {

// What a call lacks, or ignores on this rank, is left empty.
struct CallSignature {
  std::optional<Rank> root;          // As the program gave it.
  std::optional<std::size_t> bytes;  // Where all ranks give the same size.
  const Reducer* reducer = nullptr;
  Buffer broadcast;  // The buffer of a bcast.

  // Elsewhere, the blocks for each rank of the team and from each: either both or none.
  std::vector<Buffer> sends;
  std::vector<Buffer> receives;
  bool has_sizes_only = false;  // The blocks stand for sums or operands, and have no memory.

  // The size of this rank's buffer: of what it sends, or if that is nothing, of what it receives.
  std::size_t own_bytes() const;
};

// One for each function type in collectives.hpp.
CallSignature signature_of(const Team& team, decltype(&barrier) collective);
CallSignature signature_of(const Team& team, decltype(&bcast) collective, const Buffer& data,
                           Rank root);

CallSignature signature_of(const Team& team, decltype(&gather) collective,
                           const OrInPlace<Buffer>& send, const Buffer& receive, Rank root);
CallSignature signature_of(const Team& team, decltype(&gatherv) collective,
                           const OrInPlace<Buffer>& send, Buffers receive, Rank root);
CallSignature signature_of(const Team& team, decltype(&scatter) collective, const Buffer& send,
                           const OrInPlace<Buffer>& receive, Rank root);
CallSignature signature_of(const Team& team, decltype(&scatterv) collective, Buffers send,
                           const OrInPlace<Buffer>& receive, Rank root);

// Also alltoall.
CallSignature signature_of(const Team& team, decltype(&allgather) collective,
                           const OrInPlace<Buffer>& send, const Buffer& receive);
CallSignature signature_of(const Team& team, decltype(&allgatherv) collective,
                           const OrInPlace<Buffer>& send, Buffers receive);
CallSignature signature_of(const Team& team, decltype(&alltoallv) collective,
                           OrInPlace<Buffers> send, Buffers receive);
CallSignature signature_of(const Team& team, decltype(&neighbor_alltoall) collective,
                           Neighbors neighbors, Buffers send, Buffers receive);

CallSignature signature_of(const Team& team, decltype(&reduce) collective,
                           const OrInPlace<Buffer>& send, const Buffer& receive,
                           const Reducer& reducer, Rank root);

// Also the scans and reduce_scatter_block.
CallSignature signature_of(const Team& team, decltype(&allreduce) collective,
                           const OrInPlace<Buffer>& send, const Buffer& receive,
                           const Reducer& reducer);
CallSignature signature_of(const Team& team, decltype(&reduce_scatter) collective,
                           const OrInPlace<Buffer>& send, const Buffer& receive,
                           std::span<const std::size_t> bounds, const Reducer& reducer);

}  // namespace weft::coll
