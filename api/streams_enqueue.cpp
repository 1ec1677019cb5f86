// The calls that are enqueued on a communicator's CUDA stream.
#include <array>
#include <utility>
#include <vector>

#include "api/core/collective_arguments.hpp"
#include "api/streams_entries.hpp"
#include "mpi/stream/collectives.hpp"
#include "mpi/stream/messages.hpp"

namespace weft::api {
namespace {

using stream::EnqueuedRequest;

void enqueue_with_wait(const std::unique_ptr<EnqueuedRequest>& request, MPI_Status* status) {
  request->start();
  EnqueuedRequest::wait_for(std::array{EnqueuedRequest::Awaited{request.get(), status}});
}

}  // namespace

void send_enqueue(const datatype::Buffer& buf, pml::Rank dest, pml::Tag tag,
                  mpi::Communicator& comm) {
  enqueue_with_wait(EnqueuedRequest::send(comm, {buf, dest, tag}), MPI_STATUS_IGNORE);
}

void recv_enqueue(const datatype::Buffer& buf, pml::Rank source, pml::Tag tag,
                  mpi::Communicator& comm, MPI_Status* status) {
  enqueue_with_wait(EnqueuedRequest::receive(comm, {buf, source, tag}), status);
}

MPI_Request isend_enqueue(const datatype::Buffer& buf, pml::Rank dest, pml::Tag tag,
                          mpi::Communicator& comm) {
  return started_request(EnqueuedRequest::send(comm, {buf, dest, tag}));
}

MPI_Request irecv_enqueue(const datatype::Buffer& buf, pml::Rank source, pml::Tag tag,
                          mpi::Communicator& comm) {
  return started_request(EnqueuedRequest::receive(comm, {buf, source, tag}));
}

void wait_enqueue(MPI_Request& request, MPI_Status* status) {
  waitall_enqueue({&request, 1}, status);
}

void waitall_enqueue(std::span<MPI_Request> array_of_requests, MPI_Status* array_of_statuses) {
  std::vector<EnqueuedRequest::Awaited> all;
  for (std::size_t index = 0; index < array_of_requests.size(); ++index) {
    MPI_Status* const status =
        array_of_statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : array_of_statuses + index;
    if (array_of_requests[index] == MPI_REQUEST_NULL) {
      mpi::write_empty_status(status);
    } else {
      all.push_back({&to_request_of<EnqueuedRequest>(array_of_requests[index],
                                                     "MPIX_Isend_enqueue or MPIX_Irecv_enqueue"),
                     status});
    }
  }
  EnqueuedRequest::wait_for(all);
  for (MPI_Request& handle : array_of_requests) {
    if (handle != MPI_REQUEST_NULL) {
      objects().requests.release(std::exchange(handle, MPI_REQUEST_NULL));
    }
  }
}

void allreduce_enqueue(const void* sendbuf, void* recvbuf, MPI_Count count,
                       datatype::Type& datatype, datatype::Operator& op, mpi::Communicator& comm) {
  stream::allreduce(comm, to_input(sendbuf, count, datatype, comm),
                    to_buffer(recvbuf, count, datatype), {op, datatype});
}

void bcast_enqueue(const BufferArgument& buffer, pml::Rank root, mpi::Communicator& comm) {
  stream::bcast(comm, root == MPI_PROC_NULL ? datatype::Buffer{} : buffer.buffer(), root,
                Role{root, comm}.is_root);
}

void allgather_enqueue(const BufferArgument& sendbuf, const BufferArgument& recvbuf,
                       mpi::Communicator& comm) {
  stream::allgather(comm, to_buffer_or_in_place(sendbuf, comm),
                    to_whole_buffer(recvbuf, peer_count(comm)));
}

void alltoall_enqueue(const BufferArgument& sendbuf, const BufferArgument& recvbuf,
                      mpi::Communicator& comm) {
  stream::alltoall(comm, to_whole_buffer_or_in_place(sendbuf, comm),
                   to_whole_buffer(recvbuf, peer_count(comm)));
}

void reduce_scatter_block_enqueue(const void* sendbuf, void* recvbuf, MPI_Count recvcount,
                                  datatype::Type& datatype, datatype::Operator& op,
                                  mpi::Communicator& comm) {
  const MPI_Count total = total_count(recvcount, comm.size());
  stream::reduce_scatter_block(
      comm, to_input(sendbuf, total, datatype, comm),
      to_buffer(recvbuf, sendbuf == MPI_IN_PLACE ? total : recvcount, datatype), {op, datatype});
}

}  // namespace weft::api
