// Valgrind's Memcheck follows only the writes of its own process, and takes memory that another
// process or a NIC has written for uninitialised.
#pragma once

#include <link.h>

#include <cstddef>
#include <string_view>

#include "base/bytes.hpp"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#endif

namespace weft::base {

// Looks for the library that Memcheck loads, which works in a build without Valgrind's headers.
inline bool runs_under_memcheck() {
  const auto is_memcheck = [](dl_phdr_info* object, std::size_t /*size*/, void* /*data*/) {
    const std::string_view path = object->dlpi_name;
    return path.find("/vgpreload_memcheck-") != std::string_view::npos ? 1 : 0;
  };
  return dl_iterate_phdr(is_memcheck, nullptr) != 0;
}

// Outside Valgrind it is a few instructions that do nothing.
inline void mark_initialized([[maybe_unused]] Bytes memory) {
#if defined(VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE)
  VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(memory.data(), memory.size());
#endif
}

}  // namespace weft::base
