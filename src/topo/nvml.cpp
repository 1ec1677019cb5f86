#include "topo/nvml.hpp"

#include <dlfcn.h>

#include "base/error.hpp"
#include "base/immovable.hpp"
#include "topo/nvml_types.hpp"

namespace weft::topo {
namespace {

// More than any GPU has. NVML refuses the numbers that a GPU lacks.
constexpr unsigned most_links_of_a_gpu = 64;

constexpr nvml::Result no_permission = 4;

class Nvml : base::Immovable {
 public:
  Nvml() { require("nvmlInit_v2"); }
  ~Nvml() { call("nvmlShutdown"); }

  std::vector<Gpu> gpus() const {
    unsigned count = 0;
    require("nvmlDeviceGetCount_v2", &count);
    std::vector<Gpu> found;
    for (unsigned index = 0; index < count; ++index) {
      nvml::Device* device = nullptr;
      const nvml::Result result = call("nvmlDeviceGetHandleByIndex_v2", index, &device);
      // CUDA does not number a GPU that it may not open either.
      if (result != no_permission) {
        check(result);
        found.push_back(describe(device));
      }
    }
    return found;
  }

 private:
  // The arguments must have exactly the types of the function's parameters.
  template <class... Arguments>
  nvml::Result call(const char* name, Arguments... arguments) const {
    constexpr nvml::Result function_not_found = 13;
    void* const address = library_ == nullptr ? nullptr : dlsym(library_, name);
    const auto function = reinterpret_cast<nvml::Result (*)(Arguments...)>(address);
    return function == nullptr ? function_not_found : function(arguments...);
  }

  static void check(nvml::Result result) {
    if (result != nvml::success) {
      base::fail(MPI_ERR_OTHER, "NVML fails with code {}", result);
    }
  }

  template <class... Arguments>
  void require(const char* name, Arguments... arguments) const {
    check(call(name, arguments...));
  }

  static PciAddress address_in(const nvml::PciInfo& info) {
    return pci_address(info.domain, info.bus, info.device);
  }

  std::string text(const char* name, nvml::Device* device) const {
    std::array<char, nvml::longest_text + 1> letters{};
    require(name, device, letters.data(), nvml::longest_text);
    return letters.data();
  }

  Gpu describe(nvml::Device* device) const {
    nvml::PciInfo info{};
    require("nvmlDeviceGetPciInfo_v3", device, &info);
    Gpu gpu{.slot = {.address = address_in(info)},
            .uuid = text("nvmlDeviceGetUUID", device),
            .model = text("nvmlDeviceGetName", device)};
    for (unsigned link = 0; link < most_links_of_a_gpu; ++link) {
      add_link(device, link, gpu);
    }
    return gpu;
  }

  // The kind of the far end comes first, because a virtual machine may hide a switch's address.
  void add_link(nvml::Device* device, unsigned link, Gpu& gpu) const {
    int state = 0;
    int far_end = 0;
    if (call("nvmlDeviceGetNvLinkState", device, link, &state) != nvml::success ||
        state != nvml::link_is_active ||
        call("nvmlDeviceGetNvLinkRemoteDeviceType", device, link, &far_end) != nvml::success) {
      return;
    }
    nvml::PciInfo info{};
    if (far_end == nvml::far_end_is_switch) {
      ++gpu.links_to_switches;
    } else if (far_end == nvml::far_end_is_gpu &&
               call("nvmlDeviceGetNvLinkRemotePciInfo_v2", device, link, &info) == nvml::success) {
      gpu.links_to_gpus.push_back(address_in(info));
    }
  }

  // It is never unloaded: the program may be using it too. NVML counts its initialisations.
  void* library_ = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
};

}  // namespace

std::vector<Gpu> gpus_from_nvml() {
  try {
    return Nvml{}.gpus();
  } catch (const base::Error&) {
    return {};
  }
}

}  // namespace weft::topo
