// The node's GPUs as NVML shows them, for questions about their health.
#pragma once

#include <string>
#include <vector>

#include "topo/devices.hpp"
#include "topo/nvml.hpp"

namespace weft::info {

struct NvmlGpu {
  std::string name;  // "GPU 3", by NVML's number.
  topo::nvml::Device* handle = nullptr;
  topo::Gpu gpu;
};

// An answer of NVML's. The value means nothing unless it converts to true.
template <class Value>
struct NvmlValue {
  topo::nvml::Result result = topo::nvml::success;
  Value value{};

  explicit operator bool() const { return result == topo::nvml::success; }
};

class NvmlGpus {
 public:
  NvmlGpus();

  const topo::Nvml& nvml() const { return nvml_; }
  const std::vector<NvmlGpu>& list() const { return list_; }

  // Those that NVML counts but that do not answer, each with the reason.
  const std::vector<std::string>& unresponsive() const { return unresponsive_; }

  // For a function whose last parameter is its one output.
  template <class Value, class... Arguments>
  NvmlValue<Value> read(const char* function, const NvmlGpu& nvml_gpu,
                        Arguments... arguments) const {
    NvmlValue<Value> reading;
    reading.result = nvml_.call(function, nvml_gpu.handle, arguments..., &reading.value);
    return reading;
  }

 private:
  topo::Nvml nvml_;
  std::vector<NvmlGpu> list_;
  std::vector<std::string> unresponsive_;
};

// "NVML does not give the <subject> of GPU 3: <why>"
std::string nvml_failure_text(const NvmlGpu& nvml_gpu, const char* subject,
                              topo::nvml::Result result);

}  // namespace weft::info
