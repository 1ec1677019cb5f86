// The collectives that move data.
#include "coll/collectives.hpp"

#include <vector>

#include "api/collective_arguments.hpp"
#include "api/collectives_entries.hpp"

namespace weft::api {
namespace {

using datatype::Buffer;
using runtime::Communicator;

Buffer whole_at_root(const Region& region, Part part, const Communicator& comm) {
  return part.is_root ? to_whole_buffer(region, peer_count(comm)) : Buffer{};
}

std::vector<Buffer> blocks_at_root(const Regions& regions, Part part, const Communicator& comm) {
  return part.is_root ? to_blocks(regions, peer_count(comm)) : std::vector<Buffer>{};
}

}  // namespace

void barrier(Communicator& comm, Form form) {
  run_job<coll::barrier_job>(comm, form, coll::barrier);
}

void bcast(const Region& buffer, pml::Rank root, Communicator& comm, Form form) {
  run_job<coll::bcast_job>(comm, form, coll::bcast,
                           root == MPI_PROC_NULL ? Buffer{} : buffer.buffer(), root);
}

void gather(const Region& sendbuf, const Region& recvbuf, pml::Rank root, Communicator& comm,
            Form form) {
  const Part part{root, comm};
  run_collective(comm, form, coll::gather, to_own_block(sendbuf, part, comm),
                 whole_at_root(recvbuf, part, comm), root);
}

void gatherv(const Region& sendbuf, const Regions& recvbuf, pml::Rank root, Communicator& comm,
             Form form) {
  const Part part{root, comm};
  run_collective(comm, form, coll::gatherv, to_own_block(sendbuf, part, comm),
                 blocks_at_root(recvbuf, part, comm), root);
}

void scatter(const Region& sendbuf, const Region& recvbuf, pml::Rank root, Communicator& comm,
             Form form) {
  const Part part{root, comm};
  run_collective(comm, form, coll::scatter, whole_at_root(sendbuf, part, comm),
                 to_own_block(recvbuf, part, comm), root);
}

void scatterv(const Regions& sendbuf, const Region& recvbuf, pml::Rank root, Communicator& comm,
              Form form) {
  const Part part{root, comm};
  run_collective(comm, form, coll::scatterv, blocks_at_root(sendbuf, part, comm),
                 to_own_block(recvbuf, part, comm), root);
}

void allgather(const Region& sendbuf, const Region& recvbuf, Communicator& comm, Form form) {
  run_job<coll::allgather_job>(comm, form, coll::allgather, to_buffer_or_in_place(sendbuf, comm),
                               to_whole_buffer(recvbuf, peer_count(comm)));
}

void allgatherv(const Region& sendbuf, const Regions& recvbuf, Communicator& comm, Form form) {
  run_collective(comm, form, coll::allgatherv, to_buffer_or_in_place(sendbuf, comm),
                 to_blocks(recvbuf, peer_count(comm)));
}

void alltoall(const Region& sendbuf, const Region& recvbuf, Communicator& comm, Form form) {
  const coll::OrInPlace<Buffer> send = to_whole_buffer_or_in_place(sendbuf, comm);
  const Buffer receive = to_whole_buffer(recvbuf, peer_count(comm));
  if (!send || send->bytes == receive.bytes) {
    run_job<coll::alltoall_job>(comm, form, coll::alltoall, send, receive);
  } else {
    run_collective(comm, form, coll::alltoall, send, receive);
  }
}

void alltoallv(const Regions& sendbuf, const Regions& recvbuf, Communicator& comm, Form form) {
  coll::OrInPlace<std::vector<Buffer>> send = coll::in_place;
  if (!is_in_place(sendbuf.address, comm)) {
    send = to_blocks(sendbuf, peer_count(comm));
  }
  run_collective(comm, form, coll::alltoallv, std::move(send),
                 to_blocks(recvbuf, peer_count(comm)));
}

void alltoallw(const Regions& sendbuf, const Regions& recvbuf, Communicator& comm, Form form) {
  alltoallv(sendbuf, recvbuf, comm, form);
}

}  // namespace weft::api
