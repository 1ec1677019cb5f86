// Sends and receives in every mode but the buffered one, and probes.
#include "mpi/p2p/point_to_point.hpp"

#include "api/point_to_point_entries.hpp"

namespace weft::api {
namespace {

using datatype::Buffer;
using mpi::Communicator;
using mpi::MessageArgs;
using mpi::ProbeMode;
using pml::Rank;
using pml::SendMode;
using pml::Tag;

auto send_request(Communicator& comm, MessageArgs args, SendMode mode) {
  return std::make_unique<mpi::SendRequest>(comm, std::move(args), mode);
}

auto receive_request(Communicator& comm, MessageArgs args) {
  return std::make_unique<mpi::ReceiveRequest>(comm, std::move(args));
}

bool report_probe(const std::optional<pml::Status>& found, MPI_Status* status) {
  if (found) {
    mpi::write_status(status, *found);
  }
  return found.has_value();
}

// MPI_MESSAGE_NULL if there is no such message.
MPI_Message matched_probe(Rank source, Tag tag, Communicator& comm, ProbeMode probe_mode,
                          MPI_Status* status) {
  if (source == MPI_PROC_NULL) {
    mpi::write_status(status, mpi::proc_null_status);
    return MPI_MESSAGE_NO_PROC;
  }
  auto matched = mpi::matched_probe(comm, source, tag, probe_mode);
  if (!matched) {
    return MPI_MESSAGE_NULL;
  }
  mpi::write_status(status, matched->message->status);
  return objects().messages.add(std::move(matched));
}

// Nulls the handle. Empty for MPI_MESSAGE_NO_PROC.
std::optional<mpi::MatchedMessage> take(MPI_Message& handle) {
  std::optional<mpi::MatchedMessage> matched;
  if (handle != MPI_MESSAGE_NO_PROC) {
    matched = std::move(to_message(handle));
    objects().messages.release(handle);
  }
  handle = MPI_MESSAGE_NULL;
  return matched;
}

}  // namespace

void send(const Buffer& buf, Rank dest, Tag tag, Communicator& comm) {
  if (!mpi::try_send(comm, buf, dest, tag)) {
    mpi::send(comm, {buf, dest, tag}, SendMode::standard);
  }
}

MPI_Request isend(const Buffer& buf, Rank dest, Tag tag, Communicator& comm) {
  if (mpi::try_send(comm, buf, dest, tag)) {
    return finished_send();
  }
  return started_request(send_request(comm, {buf, dest, tag}, SendMode::standard));
}

MPI_Request send_init(const Buffer& buf, Rank dest, Tag tag, Communicator& comm) {
  return persistent_request(send_request(comm, {buf, dest, tag}, SendMode::standard));
}

void ssend(const Buffer& buf, Rank dest, Tag tag, Communicator& comm) {
  mpi::send(comm, {buf, dest, tag}, SendMode::synchronous);
}

MPI_Request issend(const Buffer& buf, Rank dest, Tag tag, Communicator& comm) {
  return started_request(send_request(comm, {buf, dest, tag}, SendMode::synchronous));
}

MPI_Request ssend_init(const Buffer& buf, Rank dest, Tag tag, Communicator& comm) {
  return persistent_request(send_request(comm, {buf, dest, tag}, SendMode::synchronous));
}

// Knowing that the receive is posted would save nothing, so a ready send is a standard one.
void rsend(const Buffer& buf, Rank dest, Tag tag, Communicator& comm) {
  send(buf, dest, tag, comm);
}

MPI_Request irsend(const Buffer& buf, Rank dest, Tag tag, Communicator& comm) {
  return isend(buf, dest, tag, comm);
}

MPI_Request rsend_init(const Buffer& buf, Rank dest, Tag tag, Communicator& comm) {
  return send_init(buf, dest, tag, comm);
}

void recv(const Buffer& buf, Rank source, Tag tag, Communicator& comm, MPI_Status* status) {
  mpi::receive(comm, {buf, source, tag}, status);
}

MPI_Request irecv(const Buffer& buf, Rank source, Tag tag, Communicator& comm) {
  return started_request(receive_request(comm, {buf, source, tag}));
}

MPI_Request recv_init(const Buffer& buf, Rank source, Tag tag, Communicator& comm) {
  return persistent_request(receive_request(comm, {buf, source, tag}));
}

void sendrecv(const Buffer& sendbuf, Rank dest, Tag sendtag, const Buffer& recvbuf, Rank source,
              Tag recvtag, Communicator& comm, MPI_Status* status) {
  mpi::exchange(comm, {sendbuf, dest, sendtag}, {recvbuf, source, recvtag}, status);
}

MPI_Request isendrecv(const Buffer& sendbuf, Rank dest, Tag sendtag, const Buffer& recvbuf,
                      Rank source, Tag recvtag, Communicator& comm) {
  return started_request(std::make_unique<mpi::ExchangeRequest>(
      comm, MessageArgs{sendbuf, dest, sendtag}, MessageArgs{recvbuf, source, recvtag}, false));
}

void sendrecv_replace(const Buffer& buf, Rank dest, Tag sendtag, Rank source, Tag recvtag,
                      Communicator& comm, MPI_Status* status) {
  mpi::ExchangeRequest request{comm, {buf, dest, sendtag}, {buf, source, recvtag}, true};
  request.run_to_end(status);
}

MPI_Request isendrecv_replace(const Buffer& buf, Rank dest, Tag sendtag, Rank source, Tag recvtag,
                              Communicator& comm) {
  return started_request(std::make_unique<mpi::ExchangeRequest>(
      comm, MessageArgs{buf, dest, sendtag}, MessageArgs{buf, source, recvtag}, true));
}

void probe(Rank source, Tag tag, Communicator& comm, MPI_Status* status) {
  report_probe(mpi::probe(comm, source, tag, ProbeMode::blocking), status);
}

void iprobe(Rank source, Tag tag, Communicator& comm, bool& flag, MPI_Status* status) {
  flag = report_probe(mpi::probe(comm, source, tag, ProbeMode::nonblocking), status);
}

void mprobe(Rank source, Tag tag, Communicator& comm, MPI_Message& message, MPI_Status* status) {
  message = matched_probe(source, tag, comm, ProbeMode::blocking, status);
}

void improbe(Rank source, Tag tag, Communicator& comm, bool& flag, MPI_Message& message,
             MPI_Status* status) {
  message = matched_probe(source, tag, comm, ProbeMode::nonblocking, status);
  flag = message != MPI_MESSAGE_NULL;
}

void mrecv(const Buffer& buf, MPI_Message& message, MPI_Status* status) {
  if (auto matched = take(message)) {
    mpi::MatchedReceiveRequest request{std::move(*matched), buf};
    request.run_to_end(status);
  } else {
    mpi::write_status(status, mpi::proc_null_status);
  }
}

void imrecv(const Buffer& buf, MPI_Message& message, MPI_Request& request) {
  if (auto matched = take(message)) {
    request =
        started_request(std::make_unique<mpi::MatchedReceiveRequest>(std::move(*matched), buf));
  } else {
    request = started_request(std::make_unique<mpi::FinishedRequest>(mpi::proc_null_status));
  }
}

}  // namespace weft::api
