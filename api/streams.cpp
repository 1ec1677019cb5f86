// Streams, the communicators that have them, and messages from one stream to another.
#include "mpi/stream/streams.hpp"

#include <utility>

#include "api/communicators.hpp"
#include "api/core/boundary.hpp"
#include "api/point_to_point_entries.hpp"
#include "api/streams_entries.hpp"
#include "mpi/stream/hex.hpp"

namespace weft::api {
namespace {

// Null for MPIX_STREAM_NULL.
std::shared_ptr<stream::Stream> to_stream(MPIX_Stream handle) {
  if (handle == MPIX_STREAM_NULL) {
    return nullptr;
  }
  if (objects().streams.find(handle) == nullptr) {
    base::fail(MPI_ERR_ARG, "{:#x} is no stream: it has been freed, or was never created",
               bits_of(handle));
  }
  return objects().streams.owner(handle);
}

void throw_earlier_failure(const std::shared_ptr<stream::Stream>& stream) {
  if (stream && stream->queue) {
    stream->queue->failures().throw_if_any();
  }
}

mpi::Communicator& lane_to(pml::Rank dest, mpi::Communicator& comm, int source_index,
                           int dest_index) {
  const stream::Binding& binding = stream::Binding::of(comm);
  binding.check_own_index(source_index);
  if (dest == MPI_PROC_NULL) {
    return comm;
  }
  binding.check_index_at(dest, dest_index);
  return binding.lane(comm, dest_index);
}

// The sender's index takes no part in matching.
mpi::Communicator& own_lane(mpi::Communicator& comm, int index) {
  const stream::Binding& binding = stream::Binding::of(comm);
  binding.check_own_index(index);
  return binding.lane(comm, index);
}

}  // namespace

void info_set_hex(mpi::Info& info, std::string_view key, const void* value, int value_size) {
  info.set(key, stream::to_hex(to_span(static_cast<const std::byte*>(value), value_size, "value")));
}

MPIX_Stream stream_create(const mpi::Info& info) {
  Objects& all = objects();
  if (!all.stream_services) {
    all.stream_services = std::make_shared<stream::Services>(all.engine);
  }
  const std::shared_ptr<stream::Stream> made = all.stream_services->create_stream(info);
  made->handle = all.streams.add(made);
  return made->handle;
}

void stream_free(MPIX_Stream& stream) {
  const std::shared_ptr<stream::Stream> leaving = to_stream(stream);
  if (!leaving) {
    base::fail(MPI_ERR_ARG, "the stream is MPIX_STREAM_NULL");
  }
  objects().streams.release(std::exchange(stream, MPIX_STREAM_NULL));
  throw_earlier_failure(leaving);
}

MPI_Comm stream_comm_create(mpi::Communicator& comm, MPIX_Stream stream) {
  return stream_comm_create_multiplex(comm, {&stream, 1});
}

MPI_Comm stream_comm_create_multiplex(mpi::Communicator& comm,
                                      std::span<MPIX_Stream> array_of_streams) {
  stream::Binding::Streams streams;
  for (MPIX_Stream handle : array_of_streams) {
    streams.emplace_back(to_stream(handle));
  }
  if (streams.empty()) {
    streams.emplace_back();
  }
  return construct(stream::Binding::duplicate(comm, std::move(streams)));
}

MPIX_Stream comm_get_stream(mpi::Communicator& comm, int idx) {
  if (!comm.streams || idx < 0 || std::cmp_greater_equal(idx, comm.streams->streams().size())) {
    return MPIX_STREAM_NULL;
  }
  const std::shared_ptr<stream::Stream> found = comm.streams->streams()[idx].lock();
  return found ? found->handle : MPIX_STREAM_NULL;
}

void stream_progress(MPIX_Stream stream) {
  const std::shared_ptr<stream::Stream> polled = to_stream(stream);
  engine().progress().poll();
  throw_earlier_failure(polled);
}

// One progress thread serves every stream, and sleeps when it has no work.
void start_progress_thread(MPIX_Stream stream) {
  to_stream(stream);
  engine().progress().start_progress_thread();
}

void stop_progress_thread(MPIX_Stream stream) {
  to_stream(stream);
}

void stream_send(const datatype::Buffer& buf, pml::Rank dest, pml::Tag tag, mpi::Communicator& comm,
                 int source_stream_index, int dest_stream_index) {
  send(buf, dest, tag, lane_to(dest, comm, source_stream_index, dest_stream_index));
}

MPI_Request stream_isend(const datatype::Buffer& buf, pml::Rank dest, pml::Tag tag,
                         mpi::Communicator& comm, int source_stream_index, int dest_stream_index) {
  return isend(buf, dest, tag, lane_to(dest, comm, source_stream_index, dest_stream_index));
}

void stream_recv(const datatype::Buffer& buf, pml::Rank source, pml::Tag tag,
                 mpi::Communicator& comm, int /*source_stream_index*/, int dest_stream_index,
                 MPI_Status* status) {
  recv(buf, source, tag, own_lane(comm, dest_stream_index), status);
}

MPI_Request stream_irecv(const datatype::Buffer& buf, pml::Rank source, pml::Tag tag,
                         mpi::Communicator& comm, int /*source_stream_index*/,
                         int dest_stream_index) {
  return irecv(buf, source, tag, own_lane(comm, dest_stream_index));
}

}  // namespace weft::api
