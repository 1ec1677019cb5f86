#include "datatype/kernel_bodies.hpp"

#include <array>
#include <cstring>

#include "datatype/copy_kernel.hpp"
#include "datatype/kernel_list.hpp"
#include "datatype/pack_kernel.hpp"
#include "datatype/reduce_kernel.hpp"

namespace weft::datatype {
namespace {

template <class Arguments, void (*body)(const Arguments&, GridThread)>
void run_thread(const void* bytes, std::size_t thread, std::size_t thread_count) {
  Arguments arguments;
  std::memcpy(&arguments, bytes, sizeof arguments);
  body(arguments, {thread, thread_count});
}

#define WEFT_BODY(name, Arguments, body) \
  KernelBody{"weft_" #name, sizeof(Arguments), run_thread<Arguments, body>},
constexpr std::array bodies{WEFT_FOR_EACH_KERNEL(WEFT_BODY)};

}  // namespace

const KernelBody* find_kernel_body(std::string_view name) {
  for (const KernelBody& body : bodies) {
    if (body.name == name) {
      return &body;
    }
  }
  return nullptr;
}

}  // namespace weft::datatype
