// The calls that read and write files.
#include "api/files_entries.hpp"
#include "mpi/io/file_operation.hpp"

namespace weft::api {
namespace {

using io::Coordination;
using io::Direction;
using io::Pointer;

namespace access_kinds {

constexpr io::AccessKind read{Direction::read, Pointer::individual, Coordination::independent};
constexpr io::AccessKind read_all{Direction::read, Pointer::individual, Coordination::collective};
constexpr io::AccessKind read_at{Direction::read, Pointer::none, Coordination::independent};
constexpr io::AccessKind read_at_all{Direction::read, Pointer::none, Coordination::collective};
constexpr io::AccessKind read_shared{Direction::read, Pointer::shared, Coordination::independent};
constexpr io::AccessKind read_ordered{Direction::read, Pointer::shared, Coordination::collective};

constexpr io::AccessKind write{Direction::write, Pointer::individual, Coordination::independent};
constexpr io::AccessKind write_all{Direction::write, Pointer::individual, Coordination::collective};
constexpr io::AccessKind write_at{Direction::write, Pointer::none, Coordination::independent};
constexpr io::AccessKind write_at_all{Direction::write, Pointer::none, Coordination::collective};
constexpr io::AccessKind write_shared{Direction::write, Pointer::shared, Coordination::independent};
constexpr io::AccessKind write_ordered{Direction::write, Pointer::shared, Coordination::collective};

}  // namespace access_kinds

io::AccessArgs to_access_args(io::AccessKind kind, const BufferArgument& data,
                              MPI_Offset offset = 0) {
  const auto check_data = [&data] {
    return io::UserData{data.buffer(), data.address, to_type(data.type).shared_from_this()};
  };
  return {kind, offset, check_data};
}

}  // namespace

void file_read(io::File& fh, const BufferArgument& buf, MPI_Status* status) {
  io::perform(fh, to_access_args(access_kinds::read, buf), status);
}

MPI_Request file_iread(io::File& fh, const BufferArgument& buf) {
  return started_request(io::make_request(fh, to_access_args(access_kinds::read, buf)));
}

void file_read_all(io::File& fh, const BufferArgument& buf, MPI_Status* status) {
  io::perform(fh, to_access_args(access_kinds::read_all, buf), status);
}

MPI_Request file_iread_all(io::File& fh, const BufferArgument& buf) {
  return started_request(io::make_request(fh, to_access_args(access_kinds::read_all, buf)));
}

void file_read_all_begin(io::File& fh, const BufferArgument& buf) {
  io::SplitCollective::begin(fh, to_access_args(access_kinds::read_all, buf));
}

void file_read_all_end(io::File& fh, void* /*buf*/, MPI_Status* status) {
  io::SplitCollective::end(fh, access_kinds::read_all, status);
}

void file_read_at(io::File& fh, MPI_Offset offset, const BufferArgument& buf, MPI_Status* status) {
  io::perform(fh, to_access_args(access_kinds::read_at, buf, offset), status);
}

MPI_Request file_iread_at(io::File& fh, MPI_Offset offset, const BufferArgument& buf) {
  return started_request(io::make_request(fh, to_access_args(access_kinds::read_at, buf, offset)));
}

void file_read_at_all(io::File& fh, MPI_Offset offset, const BufferArgument& buf,
                      MPI_Status* status) {
  io::perform(fh, to_access_args(access_kinds::read_at_all, buf, offset), status);
}

MPI_Request file_iread_at_all(io::File& fh, MPI_Offset offset, const BufferArgument& buf) {
  return started_request(
      io::make_request(fh, to_access_args(access_kinds::read_at_all, buf, offset)));
}

void file_read_at_all_begin(io::File& fh, MPI_Offset offset, const BufferArgument& buf) {
  io::SplitCollective::begin(fh, to_access_args(access_kinds::read_at_all, buf, offset));
}

void file_read_at_all_end(io::File& fh, void* /*buf*/, MPI_Status* status) {
  io::SplitCollective::end(fh, access_kinds::read_at_all, status);
}

void file_read_shared(io::File& fh, const BufferArgument& buf, MPI_Status* status) {
  io::perform(fh, to_access_args(access_kinds::read_shared, buf), status);
}

MPI_Request file_iread_shared(io::File& fh, const BufferArgument& buf) {
  return started_request(io::make_request(fh, to_access_args(access_kinds::read_shared, buf)));
}

void file_read_ordered(io::File& fh, const BufferArgument& buf, MPI_Status* status) {
  io::perform(fh, to_access_args(access_kinds::read_ordered, buf), status);
}

void file_read_ordered_begin(io::File& fh, const BufferArgument& buf) {
  io::SplitCollective::begin(fh, to_access_args(access_kinds::read_ordered, buf));
}

void file_read_ordered_end(io::File& fh, void* /*buf*/, MPI_Status* status) {
  io::SplitCollective::end(fh, access_kinds::read_ordered, status);
}

void file_write(io::File& fh, const BufferArgument& buf, MPI_Status* status) {
  io::perform(fh, to_access_args(access_kinds::write, buf), status);
}

MPI_Request file_iwrite(io::File& fh, const BufferArgument& buf) {
  return started_request(io::make_request(fh, to_access_args(access_kinds::write, buf)));
}

void file_write_all(io::File& fh, const BufferArgument& buf, MPI_Status* status) {
  io::perform(fh, to_access_args(access_kinds::write_all, buf), status);
}

MPI_Request file_iwrite_all(io::File& fh, const BufferArgument& buf) {
  return started_request(io::make_request(fh, to_access_args(access_kinds::write_all, buf)));
}

void file_write_all_begin(io::File& fh, const BufferArgument& buf) {
  io::SplitCollective::begin(fh, to_access_args(access_kinds::write_all, buf));
}

void file_write_all_end(io::File& fh, const void* /*buf*/, MPI_Status* status) {
  io::SplitCollective::end(fh, access_kinds::write_all, status);
}

void file_write_at(io::File& fh, MPI_Offset offset, const BufferArgument& buf, MPI_Status* status) {
  io::perform(fh, to_access_args(access_kinds::write_at, buf, offset), status);
}

MPI_Request file_iwrite_at(io::File& fh, MPI_Offset offset, const BufferArgument& buf) {
  return started_request(io::make_request(fh, to_access_args(access_kinds::write_at, buf, offset)));
}

void file_write_at_all(io::File& fh, MPI_Offset offset, const BufferArgument& buf,
                       MPI_Status* status) {
  io::perform(fh, to_access_args(access_kinds::write_at_all, buf, offset), status);
}

MPI_Request file_iwrite_at_all(io::File& fh, MPI_Offset offset, const BufferArgument& buf) {
  return started_request(
      io::make_request(fh, to_access_args(access_kinds::write_at_all, buf, offset)));
}

void file_write_at_all_begin(io::File& fh, MPI_Offset offset, const BufferArgument& buf) {
  io::SplitCollective::begin(fh, to_access_args(access_kinds::write_at_all, buf, offset));
}

void file_write_at_all_end(io::File& fh, const void* /*buf*/, MPI_Status* status) {
  io::SplitCollective::end(fh, access_kinds::write_at_all, status);
}

void file_write_shared(io::File& fh, const BufferArgument& buf, MPI_Status* status) {
  io::perform(fh, to_access_args(access_kinds::write_shared, buf), status);
}

MPI_Request file_iwrite_shared(io::File& fh, const BufferArgument& buf) {
  return started_request(io::make_request(fh, to_access_args(access_kinds::write_shared, buf)));
}

void file_write_ordered(io::File& fh, const BufferArgument& buf, MPI_Status* status) {
  io::perform(fh, to_access_args(access_kinds::write_ordered, buf), status);
}

void file_write_ordered_begin(io::File& fh, const BufferArgument& buf) {
  io::SplitCollective::begin(fh, to_access_args(access_kinds::write_ordered, buf));
}

void file_write_ordered_end(io::File& fh, const void* /*buf*/, MPI_Status* status) {
  io::SplitCollective::end(fh, access_kinds::write_ordered, status);
}

}  // namespace weft::api
