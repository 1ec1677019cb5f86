#include "fake_cuda/link_counters.hpp"

#include <span>

#include "base/bytes.hpp"
#include "datatype/copy/copy_kernel.hpp"
#include "datatype/op/reduce_kernel.hpp"

namespace weft::fake_cuda {

void LinkCounters::count_copy(const std::byte* to, const std::byte* from, std::size_t bytes) {
  count(gpu_holding(from), gpu_holding(to), bytes);
}

void LinkCounters::count_kernel(std::string_view name, const std::byte* arguments,
                                CUdevice device) {
  const int own = machine_.gpu_of(device);
  if (name == "weft_copy_batch") {
    const auto batch = base::read_as<datatype::CopyBatch>({arguments, sizeof(datatype::CopyBatch)});
    std::size_t lanes = 0;
    for (const auto* copy = batch.copies; lanes < batch.lanes; lanes += copy++->lanes) {
      count(gpu_holding(copy->from), own, copy->bytes);
      count(own, gpu_holding(copy->to), copy->bytes);
    }
  } else if (name.starts_with("weft_reduce_")) {
    const auto args =
        base::read_as<datatype::ReduceArgs>({arguments, sizeof(datatype::ReduceArgs)});
    for (const std::byte* input : std::span{args.inputs, args.input_count}) {
      count(gpu_holding(input), own, args.vectors.size);
    }
    for (const std::byte* result : std::span{args.results, args.result_count}) {
      count(own, gpu_holding(result), args.vectors.size);
    }
  }
}

std::optional<int> LinkCounters::gpu_holding(const std::byte* address) const {
  const Region* region = memory_.find(address);
  if (region == nullptr || region->on_host()) {
    return std::nullopt;
  }
  return region->import ? region->import->handle().gpu : machine_.gpu_of(region->device);
}

void LinkCounters::count(std::optional<int> from_gpu, std::optional<int> to_gpu,
                         std::size_t bytes) {
  if (from_gpu && to_gpu && from_gpu != to_gpu) {
    bytes_[*from_gpu][*to_gpu] += bytes;
  }
}

}  // namespace weft::fake_cuda
