// A libnvidia-ml.so.1 that reports the GPUs which FAKE_NVML_DEVICES encodes, and without that
// variable has no driver. A GPU with no UUID is one that the caller may not open.
#include <cstdio>
#include <cstdlib>

#include "topo/devices.hpp"
#include "topo/nvml_types.hpp"

namespace {

namespace nvml = weft::topo::nvml;
using weft::topo::Gpu;

constexpr nvml::Result invalid_argument = 2;
constexpr nvml::Result not_supported = 3;
constexpr nvml::Result no_permission = 4;
constexpr nvml::Result driver_not_loaded = 9;

std::vector<Gpu>& gpus() {
  static std::vector<Gpu> list;
  return list;
}

nvml::Result describe(weft::topo::PciAddress address, nvml::PciInfo* info) {
  *info = {.domain = static_cast<unsigned>(address >> 16U),
           .bus = static_cast<unsigned>(address >> 8U & 0xffU),
           .device = static_cast<unsigned>(address >> 3U & 0x1fU)};
  return nvml::success;
}

nvml::Result copy(const std::string& text, char* buffer, unsigned size) {
  std::snprintf(buffer, size, "%s", text.c_str());
  return nvml::success;
}

// Link 0 is down. The direct links follow, and then those to switches.
bool is_direct(const Gpu* gpu, unsigned link) {
  return link >= 1 && link <= gpu->links_to_gpus.size();
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

nvml::Result nvmlInit_v2() {
  const char* const text = std::getenv("FAKE_NVML_DEVICES");
  if (text == nullptr) {
    return driver_not_loaded;
  }
  gpus() = weft::topo::decode_devices(text).gpus;
  return nvml::success;
}

nvml::Result nvmlShutdown() {
  gpus().clear();
  return nvml::success;
}

nvml::Result nvmlDeviceGetCount_v2(unsigned* count) {
  *count = gpus().size();
  return nvml::success;
}

nvml::Result nvmlDeviceGetHandleByIndex_v2(unsigned index, const Gpu** gpu) {
  *gpu = &gpus().at(index);
  return (*gpu)->uuid.empty() ? no_permission : nvml::success;
}

nvml::Result nvmlDeviceGetPciInfo_v3(const Gpu* gpu, nvml::PciInfo* info) {
  return describe(gpu->slot.address, info);
}

nvml::Result nvmlDeviceGetUUID(const Gpu* gpu, char* buffer, unsigned size) {
  return copy(gpu->uuid, buffer, size);
}

nvml::Result nvmlDeviceGetName(const Gpu* gpu, char* buffer, unsigned size) {
  return copy(gpu->model, buffer, size);
}

nvml::Result nvmlDeviceGetNvLinkState(const Gpu* gpu, unsigned link, int* state) {
  *state = link == 0 ? 0 : nvml::link_is_active;
  return link <= gpu->links_to_gpus.size() + gpu->links_to_switches ? nvml::success
                                                                    : invalid_argument;
}

nvml::Result nvmlDeviceGetNvLinkRemoteDeviceType(const Gpu* gpu, unsigned link, int* type) {
  *type = is_direct(gpu, link) ? nvml::far_end_is_gpu : nvml::far_end_is_switch;
  return nvml::success;
}

nvml::Result nvmlDeviceGetNvLinkRemotePciInfo_v2(const Gpu* gpu, unsigned link,
                                                 nvml::PciInfo* info) {
  return is_direct(gpu, link) ? describe(gpu->links_to_gpus[link - 1], info) : not_supported;
}

}  // extern "C"
#pragma GCC visibility pop
