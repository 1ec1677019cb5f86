// The little of NVML's interface that Weft uses, so that building needs no nvml.h.
#pragma once

#include <array>

namespace weft::topo::nvml {

using Result = int;  // nvmlReturn_t
inline constexpr Result success = 0;

struct Device;  // nvmlDevice_t points to one.

// nvmlPciInfo_t
struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned device_id;
  unsigned subsystem_id;
  std::array<char, 32> bus_id;
};

inline constexpr unsigned longest_text = 96;  // NVML_DEVICE_{UUID,NAME}_V2_BUFFER_SIZE
inline constexpr int link_is_active = 1;      // NVML_FEATURE_ENABLED
inline constexpr int far_end_is_gpu = 0;      // NVML_NVLINK_DEVICE_TYPE_GPU
inline constexpr int far_end_is_switch = 2;   // NVML_NVLINK_DEVICE_TYPE_SWITCH

}  // namespace weft::topo::nvml
