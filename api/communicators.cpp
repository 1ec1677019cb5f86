// The calls that query and free communicators, and set their hints.
#include "api/communicators.hpp"

#include "api/communicators_entries.hpp"
#include "api/processes_entries.hpp"
#include "mpi/dpm/connect.hpp"
#include "mpi/p2p/send_buffer.hpp"

namespace weft::api {
namespace {

using mpi::Communicator;

// Owned, because waiting and callbacks release the lock.
base::Ref<Communicator> to_freeable(MPI_Comm handle) {
  Communicator& comm = to_communicator(handle);
  if (handle == MPI_COMM_WORLD || handle == MPI_COMM_SELF) {
    base::fail(MPI_ERR_COMM, "a predefined communicator cannot be freed");
  }
  return base::Ref{comm};
}

}  // namespace

const std::string& memory_kinds_of(const Communicator& comm) {
  return comm.session() ? comm.session()->memory_kinds() : objects().memory_kinds;
}

Communicator& as_intra(Communicator& comm) {
  if (comm.is_inter()) {
    base::fail(MPI_ERR_COMM, "this call takes an intracommunicator, not an intercommunicator");
  }
  return comm;
}

Communicator& as_inter(Communicator& comm) {
  if (!comm.is_inter()) {
    base::fail(MPI_ERR_COMM, "this call takes an intercommunicator, not an intracommunicator");
  }
  return comm;
}

MPI_Comm construct(mpi::CommunicatorTask task, const mpi::Info& hints) {
  base::Ref<Communicator> comm = engine().progress().run(std::move(task));
  if (comm) {
    comm_set_info(*comm, hints);
  }
  return new_handle(std::move(comm));
}

int comm_size(Communicator& comm) {
  return comm.size();
}

int comm_rank(Communicator& comm) {
  return comm.rank();
}

MPI_Group comm_group(Communicator& comm) {
  return new_handle(comm.group());
}

int comm_compare(Communicator& comm1, Communicator& comm2) {
  return comm1.compare(comm2);
}

bool comm_test_inter(Communicator& comm) {
  return comm.is_inter();
}

int comm_remote_size(Communicator& comm) {
  return as_inter(comm).remote_group().size();
}

MPI_Group comm_remote_group(Communicator& comm) {
  return new_handle(as_inter(comm).remote_group());
}

void comm_set_info(Communicator& comm, const mpi::Info& info) {
  comm.hints.update(info, memory_kinds_of(comm));
}

MPI_Info comm_get_info(Communicator& comm) {
  return new_handle(comm.hints.report(memory_kinds_of(comm)));
}

void comm_free(MPI_Comm& comm) {
  const base::Ref<Communicator> leaving = to_freeable(comm);
  leaving->attributes.clear(leaving->as_attribute_owner());
  mpi::SendBuffer::flush(leaving->send_buffer);
  free_handle(comm);
}

void comm_disconnect(MPI_Comm& comm) {
  const base::Ref<Communicator> leaving = to_freeable(comm);
  objects().freed_requests.wait_for(
      [&](const mpi::Request& request) { return request.communicator() == leaving.get(); });
  mpi::disconnect(*leaving);
  comm_free(comm);
}

}  // namespace weft::api
