#include "topo/visible_gpus.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/text.hpp"

namespace weft::topo {
namespace {

std::optional<std::string_view> variable_in(const char* const* environment, std::string name) {
  name += '=';
  for (; *environment != nullptr; ++environment) {
    if (const std::string_view entry = *environment; entry.starts_with(name)) {
      return entry.substr(name.size());
    }
  }
  return std::nullopt;
}

// By default CUDA puts first the GPU that it guesses to be fastest, and equal ones in PCI order.
bool cuda_numbers_follow_pci(const Devices& devices, const char* const* environment) {
  const auto is_like_first = [&](const Gpu& gpu) { return gpu.model == devices.gpus[0].model; };
  return variable_in(environment, "CUDA_DEVICE_ORDER") == "PCI_BUS_ID" ||
         std::ranges::all_of(devices.gpus, is_like_first);
}

}  // namespace

bool own_gpu_is_first(const char* const* environment) {
  const std::optional<std::string_view> list = variable_in(environment, visible_gpus_variable);
  return list && list == variable_in(environment, rotated_gpus_variable);
}

VisibleGpus::VisibleGpus(const Devices& devices, const char* const* environment)
    : numbers_follow_pci_{cuda_numbers_follow_pci(devices, environment)} {
  const std::optional<std::string_view> list = variable_in(environment, visible_gpus_variable);
  if (!list) {
    for (std::size_t number = 0; number < devices.gpus.size(); ++number) {
      add(devices, std::to_string(number));
    }
    return;
  }
  own_is_first_ = own_gpu_is_first(environment);
  // CUDA reads up to the first name that is no GPU's.
  for (std::size_t start = 0; start < list->size();) {
    const std::size_t end = std::min(list->find(',', start), list->size());
    if (!add(devices, base::trim(list->substr(start, end - start)))) {
      break;
    }
    start = end + 1;
  }
}

bool VisibleGpus::add(const Devices& devices, std::string_view name) {
  const std::vector<Gpu>& gpus = devices.gpus;
  const Gpu* gpu = nullptr;
  if (name.starts_with("GPU-")) {
    // Any start of a UUID will do, if only one GPU has it.
    const auto matches = [name](const Gpu& other) { return other.uuid.starts_with(name); };
    if (std::ranges::count_if(gpus, matches) != 1) {
      return false;
    }
    gpu = &*std::ranges::find_if(gpus, matches);
  } else if (!name.starts_with("MIG-")) {
    std::size_t number = 0;
    const std::errc problem = std::from_chars(name.begin(), name.end(), number).ec;
    if (problem != std::errc{} || number >= gpus.size()) {
      return false;
    }
    gpu = numbers_follow_pci_ ? &gpus[number] : nullptr;
  }
  entries_.push_back({std::string{name}, gpu});
  return true;
}

std::size_t VisibleGpus::index_for(int local_rank) const {
  return own_is_first_ ? 0 : local_rank % entries_.size();
}

const Gpu* VisibleGpus::of_rank(int local_rank) const {
  return empty() ? nullptr : entries_[index_for(local_rank)].gpu;
}

std::string VisibleGpus::rotated_for(int local_rank) const {
  std::string list;
  for (std::size_t step = 0; step < entries_.size(); ++step) {
    list += step == 0 ? "" : ",";
    list += entries_[(index_for(local_rank) + step) % entries_.size()].name;
  }
  return list;
}

}  // namespace weft::topo
