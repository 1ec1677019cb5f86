#include "fake_cuda/kernel_bodies.hpp"

#include <array>

#include "datatype/copy/copy_kernel.hpp"
#include "datatype/copy/pack_kernel.hpp"
#include "datatype/kernel_list.hpp"
#include "datatype/op/reduce_kernel.hpp"

namespace weft::datatype {
namespace {

#define WEFT_BODY(name, Arguments, body) body_named<Arguments, body>("weft_" #name),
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
