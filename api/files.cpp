// The calls that open, close, describe and position files.
#include "api/files.hpp"

#include <limits>
#include <utility>

#include "api/core/boundary.hpp"
#include "api/files_entries.hpp"
#include "mpi/io/file.hpp"

namespace weft::api {
namespace {

io::IoModule& io_module() {
  std::shared_ptr<io::IoModule>& instance = objects().io_module;
  if (!instance) {
    instance = std::make_shared<io::IoModule>(engine());
  }
  return *instance;
}

template <class Count>
using ConversionFunction = int(void*, MPI_Datatype, Count, void*, MPI_Offset, void*);

template <class Count>
io::UserFunctions::Conversion bound_conversion(ConversionFunction<Count>* function, void* state) {
  if (function == nullptr) {
    return {};
  }
  return [=](void* user_buffer, MPI_Datatype type, MPI_Count count, void* file_buffer,
             MPI_Offset position) -> int {
    if (count > std::numeric_limits<Count>::max()) {
      return MPI_ERR_VALUE_TOO_LARGE;
    }
    return function(user_buffer, type, static_cast<Count>(count), file_buffer, position, state);
  };
}

template <class Count>
void register_functions(std::string_view name, ConversionFunction<Count>* read,
                        ConversionFunction<Count>* write, MPI_Datarep_extent_function* extent,
                        void* state) {
  if (extent == nullptr) {
    base::fail(MPI_ERR_ARG, "the extent function is a null pointer");
  }
  io_module().register_datarep(
      name, {bound_conversion(read, state), bound_conversion(write, state),
             [=](MPI_Datatype type, MPI_Aint* bytes) { return extent(type, bytes, state); }});
}

}  // namespace

void finish_file_operations(const mpi::Session* session) {
  for (const std::shared_ptr<io::File>& file : objects().files.owners()) {
    if (file->communicator().session().get() == session) {
      file->wait_for_operations();
    }
  }
}

MPI_File file_open(mpi::Communicator& comm, std::string_view filename, int amode,
                   const mpi::Info& info) {
  const auto file = std::make_shared<io::File>(io_module(), comm, filename, amode, info);
  MPI_File handle = objects().files.add(file);
  file->communicator().handle = reinterpret_cast<MPI_Comm>(handle);
  file->communicator().error_handler = objects().file_error_handler;
  return handle;
}

void file_close(MPI_File& fh) {
  to_file(fh);
  const std::shared_ptr<io::File> file = objects().files.release(std::exchange(fh, MPI_FILE_NULL));
  try {
    file->close();
  } catch (...) {
    throw mpi::RequestError{base::current_error(), &file->communicator()};
  }
}

void file_delete(std::string_view filename, const mpi::Info& /*info*/) {
  io::File::remove(io_module(), filename);
}

void file_set_size(io::File& fh, MPI_Offset size) {
  fh.resize(size);
}

MPI_Offset file_get_size(io::File& fh) {
  return fh.size();
}

void file_preallocate(io::File& fh, MPI_Offset size) {
  fh.reserve(size);
}

MPI_Group file_get_group(io::File& fh) {
  return new_handle(fh.communicator().group());
}

int file_get_amode(io::File& fh) {
  return fh.mode().bits;
}

void file_set_info(io::File& fh, const mpi::Info& info) {
  fh.set_info(info);
}

MPI_Info file_get_info(io::File& fh) {
  return new_handle(fh.info());
}

void file_set_atomicity(io::File& fh, bool flag) {
  fh.set_atomic(flag);
}

bool file_get_atomicity(io::File& fh) {
  return fh.atomic();
}

void file_sync(io::File& fh) {
  fh.sync();
}

void file_set_view(io::File& fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
                   const char* datarep, MPI_Info info) {
  fh.set_view([=] {
    return io::ViewArguments{disp, to_type(etype).shared_from_this(),
                             to_type(filetype).shared_from_this(), to_string(datarep, "datarep"),
                             to_hints(info)};
  });
}

void file_get_view(io::File& fh, MPI_Offset& disp, MPI_Datatype& etype, MPI_Datatype& filetype,
                   char* datarep) {
  const io::View& view = fh.view();
  store(Text{&required(datarep, "datarep"), MPI_MAX_DATAREP_STRING, nullptr},
        view.datarep().name());
  disp = view.displacement();
  etype = new_handle(view.etype());
  filetype = new_handle(view.filetype());
}

MPI_Count file_get_type_extent(io::File& fh, datatype::Type& datatype) {
  return fh.view().datarep().type_in_file(datatype)->extent();
}

void register_datarep(std::string_view datarep, MPI_Datarep_conversion_function* read_conversion_fn,
                      MPI_Datarep_conversion_function* write_conversion_fn,
                      MPI_Datarep_extent_function* dtype_file_extent_fn, void* extra_state) {
  register_functions(datarep, read_conversion_fn, write_conversion_fn, dtype_file_extent_fn,
                     extra_state);
}

void register_datarep_c(std::string_view datarep,
                        MPI_Datarep_conversion_function_c* read_conversion_fn,
                        MPI_Datarep_conversion_function_c* write_conversion_fn,
                        MPI_Datarep_extent_function* dtype_file_extent_fn, void* extra_state) {
  register_functions(datarep, read_conversion_fn, write_conversion_fn, dtype_file_extent_fn,
                     extra_state);
}

void file_seek(io::File& fh, MPI_Offset offset, int whence) {
  fh.seek(offset, whence);
}

void file_seek_shared(io::File& fh, MPI_Offset offset, int whence) {
  fh.seek_shared(offset, whence);
}

MPI_Offset file_get_position(io::File& fh) {
  return fh.position();
}

MPI_Offset file_get_position_shared(io::File& fh) {
  return fh.shared_position();
}

MPI_Offset file_get_byte_offset(io::File& fh, MPI_Offset offset) {
  return fh.view().byte_offset(fh.view().position_of(offset));
}

}  // namespace weft::api
