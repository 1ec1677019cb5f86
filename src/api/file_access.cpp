// The calls that read and write files.
#include "api/files_entries.hpp"
#include "io/operation.hpp"

namespace weft::api {
namespace {

using io::Direction;
using io::Pointer;
using io::Scope;

namespace verbs {

constexpr io::Verb read{Direction::read, Pointer::individual, Scope::independent};
constexpr io::Verb read_all{Direction::read, Pointer::individual, Scope::collective};
constexpr io::Verb read_at{Direction::read, Pointer::none, Scope::independent};
constexpr io::Verb read_at_all{Direction::read, Pointer::none, Scope::collective};
constexpr io::Verb read_shared{Direction::read, Pointer::shared, Scope::independent};
constexpr io::Verb read_ordered{Direction::read, Pointer::shared, Scope::collective};

constexpr io::Verb write{Direction::write, Pointer::individual, Scope::independent};
constexpr io::Verb write_all{Direction::write, Pointer::individual, Scope::collective};
constexpr io::Verb write_at{Direction::write, Pointer::none, Scope::independent};
constexpr io::Verb write_at_all{Direction::write, Pointer::none, Scope::collective};
constexpr io::Verb write_shared{Direction::write, Pointer::shared, Scope::independent};
constexpr io::Verb write_ordered{Direction::write, Pointer::shared, Scope::collective};

}  // namespace verbs

io::Order file_order(io::Verb verb, const Region& data, MPI_Offset offset = 0) {
  const auto check_data = [&data] {
    return io::UserData{data.buffer(), data.address, to_type(data.type).shared_from_this()};
  };
  return {verb, offset, check_data};
}

}  // namespace

void file_read(io::File& fh, const Region& buf, MPI_Status* status) {
  io::perform(fh, file_order(verbs::read, buf), status);
}

MPI_Request file_iread(io::File& fh, const Region& buf) {
  return started_request(io::make_request(fh, file_order(verbs::read, buf)));
}

void file_read_all(io::File& fh, const Region& buf, MPI_Status* status) {
  io::perform(fh, file_order(verbs::read_all, buf), status);
}

MPI_Request file_iread_all(io::File& fh, const Region& buf) {
  return started_request(io::make_request(fh, file_order(verbs::read_all, buf)));
}

void file_read_all_begin(io::File& fh, const Region& buf) {
  io::SplitCollective::begin(fh, file_order(verbs::read_all, buf));
}

void file_read_all_end(io::File& fh, void* /*buf*/, MPI_Status* status) {
  io::SplitCollective::end(fh, verbs::read_all, status);
}

void file_read_at(io::File& fh, MPI_Offset offset, const Region& buf, MPI_Status* status) {
  io::perform(fh, file_order(verbs::read_at, buf, offset), status);
}

MPI_Request file_iread_at(io::File& fh, MPI_Offset offset, const Region& buf) {
  return started_request(io::make_request(fh, file_order(verbs::read_at, buf, offset)));
}

void file_read_at_all(io::File& fh, MPI_Offset offset, const Region& buf, MPI_Status* status) {
  io::perform(fh, file_order(verbs::read_at_all, buf, offset), status);
}

MPI_Request file_iread_at_all(io::File& fh, MPI_Offset offset, const Region& buf) {
  return started_request(io::make_request(fh, file_order(verbs::read_at_all, buf, offset)));
}

void file_read_at_all_begin(io::File& fh, MPI_Offset offset, const Region& buf) {
  io::SplitCollective::begin(fh, file_order(verbs::read_at_all, buf, offset));
}

void file_read_at_all_end(io::File& fh, void* /*buf*/, MPI_Status* status) {
  io::SplitCollective::end(fh, verbs::read_at_all, status);
}

void file_read_shared(io::File& fh, const Region& buf, MPI_Status* status) {
  io::perform(fh, file_order(verbs::read_shared, buf), status);
}

MPI_Request file_iread_shared(io::File& fh, const Region& buf) {
  return started_request(io::make_request(fh, file_order(verbs::read_shared, buf)));
}

void file_read_ordered(io::File& fh, const Region& buf, MPI_Status* status) {
  io::perform(fh, file_order(verbs::read_ordered, buf), status);
}

void file_read_ordered_begin(io::File& fh, const Region& buf) {
  io::SplitCollective::begin(fh, file_order(verbs::read_ordered, buf));
}

void file_read_ordered_end(io::File& fh, void* /*buf*/, MPI_Status* status) {
  io::SplitCollective::end(fh, verbs::read_ordered, status);
}

void file_write(io::File& fh, const Region& buf, MPI_Status* status) {
  io::perform(fh, file_order(verbs::write, buf), status);
}

MPI_Request file_iwrite(io::File& fh, const Region& buf) {
  return started_request(io::make_request(fh, file_order(verbs::write, buf)));
}

void file_write_all(io::File& fh, const Region& buf, MPI_Status* status) {
  io::perform(fh, file_order(verbs::write_all, buf), status);
}

MPI_Request file_iwrite_all(io::File& fh, const Region& buf) {
  return started_request(io::make_request(fh, file_order(verbs::write_all, buf)));
}

void file_write_all_begin(io::File& fh, const Region& buf) {
  io::SplitCollective::begin(fh, file_order(verbs::write_all, buf));
}

void file_write_all_end(io::File& fh, const void* /*buf*/, MPI_Status* status) {
  io::SplitCollective::end(fh, verbs::write_all, status);
}

void file_write_at(io::File& fh, MPI_Offset offset, const Region& buf, MPI_Status* status) {
  io::perform(fh, file_order(verbs::write_at, buf, offset), status);
}

MPI_Request file_iwrite_at(io::File& fh, MPI_Offset offset, const Region& buf) {
  return started_request(io::make_request(fh, file_order(verbs::write_at, buf, offset)));
}

void file_write_at_all(io::File& fh, MPI_Offset offset, const Region& buf, MPI_Status* status) {
  io::perform(fh, file_order(verbs::write_at_all, buf, offset), status);
}

MPI_Request file_iwrite_at_all(io::File& fh, MPI_Offset offset, const Region& buf) {
  return started_request(io::make_request(fh, file_order(verbs::write_at_all, buf, offset)));
}

void file_write_at_all_begin(io::File& fh, MPI_Offset offset, const Region& buf) {
  io::SplitCollective::begin(fh, file_order(verbs::write_at_all, buf, offset));
}

void file_write_at_all_end(io::File& fh, const void* /*buf*/, MPI_Status* status) {
  io::SplitCollective::end(fh, verbs::write_at_all, status);
}

void file_write_shared(io::File& fh, const Region& buf, MPI_Status* status) {
  io::perform(fh, file_order(verbs::write_shared, buf), status);
}

MPI_Request file_iwrite_shared(io::File& fh, const Region& buf) {
  return started_request(io::make_request(fh, file_order(verbs::write_shared, buf)));
}

void file_write_ordered(io::File& fh, const Region& buf, MPI_Status* status) {
  io::perform(fh, file_order(verbs::write_ordered, buf), status);
}

void file_write_ordered_begin(io::File& fh, const Region& buf) {
  io::SplitCollective::begin(fh, file_order(verbs::write_ordered, buf));
}

void file_write_ordered_end(io::File& fh, const void* /*buf*/, MPI_Status* status) {
  io::SplitCollective::end(fh, verbs::write_ordered, status);
}

}  // namespace weft::api
