// Packing and unpacking, in the native form and in external32.
#include <utility>

#include "api/datatypes_entries.hpp"
#include "datatype/copy/copy.hpp"
#include "datatype/external32.hpp"

namespace weft::api {
namespace {

using datatype::Buffer;
using datatype::Type;

// The `bytes` at `position` in a program's buffer of packed data.
Buffer packed_part(const void* address, MPI_Count size, MPI_Count position, std::size_t bytes) {
  if (position < 0 || position > size) {
    base::fail(MPI_ERR_ARG, "position {} is outside the {}-byte buffer", position, size);
  }
  if (bytes > static_cast<std::size_t>(size - position)) {
    base::fail(MPI_ERR_TRUNCATE, "{} bytes at position {} do not fit the {}-byte buffer", bytes,
               position, size);
  }
  return bytes == 0 ? Buffer{} : to_buffer(address, size, MPI_PACKED).slice(position, bytes);
}

void check_datarep(std::string_view name) {
  if (name != "external32") {
    base::fail(MPI_ERR_UNSUPPORTED_DATAREP,
               R"(the data representation is "{}", and only "external32" is defined)", name);
  }
}

void finish(base::Task<> task, const Buffer& packed, MPI_Count& position) {
  engine().progress().run(std::move(task));
  position += static_cast<MPI_Count>(packed.bytes);
}

}  // namespace

void pack(const BufferArgument& inbuf, void* outbuf, MPI_Count outsize, MPI_Count& position,
          mpi::Communicator& /*comm*/) {
  const Buffer data = inbuf.buffer();
  const Buffer packed = packed_part(outbuf, outsize, position, data.bytes);
  finish(datatype::copy(packed, data), packed, position);
}

void unpack(const void* inbuf, MPI_Count insize, MPI_Count& position, const BufferArgument& outbuf,
            mpi::Communicator& /*comm*/) {
  const Buffer data = outbuf.buffer();
  const Buffer packed = packed_part(inbuf, insize, position, data.bytes);
  finish(datatype::copy(data, packed), packed, position);
}

MPI_Count pack_size(MPI_Count incount, Type& datatype, mpi::Communicator& /*comm*/) {
  return static_cast<MPI_Count>(datatype.packed_bytes(incount));
}

void pack_external(std::string_view datarep, const BufferArgument& inbuf, void* outbuf,
                   MPI_Count outsize, MPI_Count& position) {
  const datatype::SharedType type = to_type(inbuf.type).shared_from_this();
  const Buffer packed =
      packed_part(outbuf, outsize, position, pack_external_size(datarep, inbuf.count, *type));
  finish(datatype::pack_external(packed, inbuf.buffer(), *type), packed, position);
}

void unpack_external(std::string_view datarep, const void* inbuf, MPI_Count insize,
                     MPI_Count& position, const BufferArgument& outbuf) {
  const datatype::SharedType type = to_type(outbuf.type).shared_from_this();
  const Buffer packed =
      packed_part(inbuf, insize, position, pack_external_size(datarep, outbuf.count, *type));
  finish(datatype::unpack_external(outbuf.buffer(), packed, *type), packed, position);
}

MPI_Count pack_external_size(std::string_view datarep, MPI_Count incount, Type& datatype) {
  check_datarep(datarep);
  return static_cast<MPI_Count>(datatype::external_bytes(incount, datatype));
}

}  // namespace weft::api
