#include "api/communicators.hpp"
#include "api/communicators_entries.hpp"
#include "api/core/boundary.hpp"
#include "mpi/comm/hardware_split.hpp"
#include "mpi/comm/intercommunicators.hpp"
#include "mpi/stream/streams.hpp"

namespace weft::api {
namespace {

using mpi::Communicator;
using mpi::Group;
using mpi::Info;
using SharedHandler = std::shared_ptr<mpi::ErrorHandler>;

// If a copy callback fails, the earlier copies are deleted and the duplicate is freed.
void copy_attributes(Communicator& from, MPI_Comm duplicate) {
  try {
    from.attributes.copy_to(from.as_attribute_owner(), to_communicator(duplicate).attributes);
  } catch (...) {
    comm_free(duplicate);
    throw;
  }
}

MPI_Comm construct_without_parent(mpi::CommunicatorTask task, std::string_view tag,
                                  const Info& hints, SharedHandler handler) {
  handler->check_serves(mpi::ObjectKind::communicator);
  if (tag.size() > MPI_MAX_STRINGTAG_LEN) {
    base::fail(MPI_ERR_ARG, "the string tag has {} characters; the limit is {}", tag.size(),
               MPI_MAX_STRINGTAG_LEN);
  }
  MPI_Comm comm = construct(std::move(task), hints);
  if (comm != MPI_COMM_NULL) {
    to_communicator(comm).error_handler = std::move(handler);
  }
  return comm;
}

}  // namespace

MPI_Comm comm_dup(Communicator& comm) {
  return comm_dup_with_info(comm, {});
}

// Both forms copy the attributes last, so that a failure on one rank keeps no other waiting.
MPI_Comm comm_dup_with_info(Communicator& comm, const Info& info) {
  MPI_Comm duplicate =
      construct(comm.streams ? stream::Binding::duplicate(comm, comm.streams->streams())
                             : mpi::duplicate(comm),
                info);
  copy_attributes(comm, duplicate);
  return duplicate;
}

void comm_idup(Communicator& comm, MPI_Comm& newcomm, MPI_Request& request) {
  comm_idup_with_info(comm, {}, newcomm, request);
}

void comm_idup_with_info(Communicator& comm, const Info& info, MPI_Comm& newcomm,
                         MPI_Request& request) {
  const base::Ref<Communicator> copy = mpi::unconnected_copy(comm);
  comm_set_info(*copy, info);
  const coll::Call call{comm.enter_collective(false), coll::Form::nonblocking};
  MPI_Request connecting = started_request(
      task_request(&comm, [call, copy] { return mpi::connect_members(call, copy); }));
  try {
    copy_attributes(comm, new_handle(copy));
  } catch (...) {
    objects().freed_requests.keep(objects().requests.release(connecting));
    throw;
  }
  newcomm = copy->handle;
  request = connecting;
}

MPI_Comm comm_create(Communicator& comm, const Group& group) {
  return construct(mpi::create(comm, group));
}

MPI_Comm comm_create_group(Communicator& comm, const Group& group, pml::Tag tag) {
  return construct(mpi::create_among(as_intra(comm), group, static_cast<int>(tag)));
}

MPI_Comm comm_create_from_group(const Group& group, std::string_view stringtag, const Info& info,
                                SharedHandler errhandler) {
  return construct_without_parent(mpi::create_from_group(engine(), group, stringtag), stringtag,
                                  info, std::move(errhandler));
}

MPI_Comm comm_split(Communicator& comm, int color, int key) {
  return construct(mpi::split(comm, color, key));
}

MPI_Comm comm_split_type(Communicator& comm, int split_type, int key, MPI_Info info) {
  Info no_info;
  Info& given = info == MPI_INFO_NULL ? no_info : to_info(info);
  return construct(mpi::split_by_type(comm, split_type, key, given), given);
}

MPI_Comm intercomm_create(Communicator& local_comm, int local_leader, MPI_Comm peer_comm,
                          int remote_leader, int tag) {
  mpi::PeerCommunicator bridge;
  if (as_intra(local_comm).rank() == local_leader) {
    bridge = {&to_communicator(peer_comm), remote_leader, static_cast<int>(to_tag(tag))};
  }
  return construct(mpi::join_communicators(local_comm, local_leader, bridge));
}

MPI_Comm intercomm_create_from_groups(const Group& local_group, int local_leader,
                                      const Group& remote_group, int remote_leader,
                                      std::string_view stringtag, const Info& info,
                                      SharedHandler errhandler) {
  return construct_without_parent(mpi::join_groups(engine(), {local_group, local_leader},
                                                   {remote_group, remote_leader}, stringtag),
                                  stringtag, info, std::move(errhandler));
}

MPI_Comm intercomm_merge(Communicator& intercomm, bool high) {
  return construct(mpi::merge(as_inter(intercomm), high));
}

}  // namespace weft::api
