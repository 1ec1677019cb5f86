// Buffered sends, and the buffers of the process, of communicators and of sessions.
#include "api/point_to_point_entries.hpp"
#include "mpi/p2p/send_buffer.hpp"

namespace weft::api {
namespace {

using datatype::Buffer;
using mpi::Communicator;
using mpi::SendBuffer;
using mpi::Session;

// Where a buffer is, or can be, attached.
using BufferSlot = std::shared_ptr<SendBuffer>;

void attach(BufferSlot& slot, void* address, MPI_Count size) {
  if (slot) {
    base::fail(MPI_ERR_BUFFER, "a buffer is attached already; detach it first");
  }
  slot = std::make_shared<SendBuffer>(engine(), address, size);
}

void detach(BufferSlot& slot, void*& address, MPI_Count& size) {
  const BufferSlot detached = std::exchange(slot, nullptr);
  SendBuffer::flush(detached);
  address = detached ? detached->address() : nullptr;
  size = detached ? static_cast<MPI_Count>(detached->size()) : 0;
}

MPI_Request start_flush(Communicator* comm, const BufferSlot& slot) {
  return started_request(task_request(comm, [slot] { return SendBuffer::drain(slot); }));
}

}  // namespace

void bsend(const Buffer& buf, pml::Rank dest, pml::Tag tag, Communicator& comm) {
  mpi::send_buffered(comm, objects().send_buffer, {buf, dest, tag});
}

MPI_Request ibsend(const Buffer& buf, pml::Rank dest, pml::Tag tag, Communicator& comm) {
  bsend(buf, dest, tag, comm);
  return finished_send();
}

MPI_Request bsend_init(const Buffer& buf, pml::Rank dest, pml::Tag tag, Communicator& comm) {
  return persistent_request(std::make_unique<mpi::BufferedSendRequest>(
      comm, objects().send_buffer, mpi::MessageArgs{buf, dest, tag}));
}

void buffer_attach(void* buffer, MPI_Count size) {
  attach(objects().send_buffer, buffer, size);
}

void buffer_detach(void*& buffer_addr, MPI_Count& size) {
  detach(objects().send_buffer, buffer_addr, size);
}

void buffer_flush() {
  SendBuffer::flush(objects().send_buffer);
}

MPI_Request buffer_iflush() {
  return start_flush(nullptr, objects().send_buffer);
}

void comm_attach_buffer(Communicator& comm, void* buffer, MPI_Count size) {
  attach(comm.send_buffer, buffer, size);
}

void comm_detach_buffer(Communicator& comm, void*& buffer_addr, MPI_Count& size) {
  detach(comm.send_buffer, buffer_addr, size);
}

void comm_flush_buffer(Communicator& comm) {
  SendBuffer::flush(comm.send_buffer);
}

MPI_Request comm_iflush_buffer(Communicator& comm) {
  return start_flush(&comm, comm.send_buffer);
}

void session_attach_buffer(Session& session, void* buffer, MPI_Count size) {
  attach(session.send_buffer, buffer, size);
}

void session_detach_buffer(Session& session, void*& buffer_addr, MPI_Count& size) {
  detach(session.send_buffer, buffer_addr, size);
}

void session_flush_buffer(Session& session) {
  SendBuffer::flush(session.send_buffer);
}

MPI_Request session_iflush_buffer(Session& session) {
  return start_flush(nullptr, session.send_buffer);
}

}  // namespace weft::api
