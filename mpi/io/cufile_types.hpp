// The part of cuFile's interface that Weft uses, declared here so that building needs no cufile.h.
#pragma once

#include <sys/types.h>

#include <cstddef>

namespace weft::io::cufile {

// CUfileOpError.
inline constexpr int success = 0;
inline constexpr int driver_already_open = 5026;
inline constexpr int handle_not_registered = 5027;

// CUfileError_t.
struct Result {
  int error;
  int cuda_error;
};

// CUfileDescr_t, of the type CU_FILE_HANDLE_TYPE_OPAQUE_FD.
struct Description {
  int type = 1;
  alignas(void*) int descriptor = -1;  // In a union with a pointer.
  const void* operations = nullptr;
};

using Handle = void*;

using DriverOpen = Result();
using HandleRegister = Result(Handle* handle, Description* description);
using HandleDeregister = void(Handle handle);

// cuFileRead and cuFileWrite. They return the bytes moved, -1 with errno, or a negated error.
using Move = ssize_t(Handle handle, void* base, std::size_t bytes, off_t file_offset,
                     off_t offset_from_base);

}  // namespace weft::io::cufile
