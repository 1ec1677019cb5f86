#include "tools/info/nvml_gpus.hpp"

#include "base/error.hpp"

namespace weft::info {

NvmlGpus::NvmlGpus() {
  unsigned count = 0;
  if (!nvml_.has_started()) {
    return;
  }
  if (const auto result = nvml_.call("nvmlDeviceGetCount_v2", &count);
      result != topo::nvml::success) {
    unresponsive_.push_back("NVML cannot count the GPUs: " + topo::nvml_result_text(result));
    return;
  }
  for (unsigned index = 0; index < count; ++index) {
    const std::string name = base::format("GPU {}", index);
    try {
      if (topo::nvml::Device* handle = nvml_.device(index)) {
        list_.push_back({name, handle, nvml_.describe(handle)});
      }
    } catch (const base::Error& error) {
      unresponsive_.push_back(base::format("{} does not answer: {}", name, error.what()));
    }
  }
}

std::string nvml_failure_text(const NvmlGpu& nvml_gpu, const char* subject,
                              topo::nvml::Result result) {
  return base::format("NVML does not give the {} of {}: {}", subject, nvml_gpu.name,
                      topo::nvml_result_text(result));
}

}  // namespace weft::info
