// The kernels as host functions, for the mock driver.
#pragma once

#include <cstddef>
#include <cstring>
#include <string_view>

#include "datatype/portable.hpp"

namespace weft::datatype {

struct KernelBody {
  std::string_view name;
  std::size_t
      argument_bytes;  // Of the struct that the kernel takes before its gpu::CompletionFlag.

  // Does the work of one thread of the grid. Threads may run in any order, and a grid of any size
  // does all the work. `arguments` need not be aligned.
  void (*run)(const void* arguments, std::size_t thread, std::size_t thread_count);
};

template <class Arguments, void (*body)(const Arguments&, GridThread)>
constexpr KernelBody body_named(std::string_view name) {
  const auto run = [](const void* bytes, std::size_t thread, std::size_t thread_count) {
    Arguments arguments;
    std::memcpy(&arguments, bytes, sizeof arguments);
    body(arguments, {thread, thread_count});
  };
  return {name, sizeof(Arguments), run};
}

// Null if no kernel has that name.
const KernelBody* find_kernel_body(std::string_view name);

}  // namespace weft::datatype
