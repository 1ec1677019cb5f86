// Enqueued collectives. Each is the ordinary one, on host memory that stands in for its buffers,
// and holds the stream until it has ended. Every rank must use the enqueued form.
#pragma once

#include "coll/collectives.hpp"
#include "datatype/buffer.hpp"
#include "datatype/op/reducer.hpp"
#include "mpi/comm/communicator.hpp"

namespace weft::stream {

using Input = coll::OrInPlace<datatype::Buffer>;

void bcast(mpi::Communicator& communicator, const datatype::Buffer& data, pml::Rank root,
           bool is_root);
void allgather(mpi::Communicator& communicator, const Input& send, const datatype::Buffer& receive);
void alltoall(mpi::Communicator& communicator, const Input& send, const datatype::Buffer& receive);

// Both refuse a user's operator, which only a user's thread may run.
void allreduce(mpi::Communicator& communicator, const Input& send, const datatype::Buffer& receive,
               const datatype::Reducer& reducer);
void reduce_scatter_block(mpi::Communicator& communicator, const Input& send,
                          const datatype::Buffer& receive, const datatype::Reducer& reducer);

}  // namespace weft::stream
