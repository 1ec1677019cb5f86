// The little of NVML's interface that Weft uses, so that building needs no nvml.h.
#pragma once

#include <array>

namespace weft::topo::nvml {

using Result = int;  // nvmlReturn_t
inline constexpr Result success = 0;
inline constexpr Result invalid_argument = 2;
inline constexpr Result not_supported = 3;
inline constexpr Result no_permission = 4;
inline constexpr Result driver_not_loaded = 9;
inline constexpr Result library_not_found = 12;
inline constexpr Result function_not_found = 13;
inline constexpr Result gpu_is_lost = 15;
inline constexpr Result version_mismatch = 18;         // NVML_ERROR_LIB_RM_VERSION_MISMATCH
inline constexpr Result wrong_structure_version = 25;  // NVML_ERROR_ARGUMENT_VERSION_MISMATCH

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

// nvmlGpuFabricInfo_t
struct FabricInfo {
  std::array<unsigned char, 16> cluster;
  Result status;
  unsigned clique;
  unsigned char state;
};

// nvmlGpuFabricInfo_v2_t
struct VersionedFabricInfo {
  unsigned version = sizeof(VersionedFabricInfo) | 2U << 24U;
  FabricInfo info{};
  unsigned health = 0;
};

inline constexpr unsigned char fabric_not_supported = 0;  // NVML_GPU_FABRIC_STATE_*
inline constexpr unsigned char fabric_completed = 3;

inline constexpr int uncorrected_errors = 1;     // NVML_MEMORY_ERROR_TYPE_UNCORRECTED
inline constexpr int since_driver_load = 0;      // NVML_VOLATILE_ECC
inline constexpr int slowest_working_state = 2;  // NVML_PSTATE_2

// More than any GPU has. NVML refuses the numbers that a GPU lacks.
inline constexpr unsigned most_links = 64;

inline constexpr unsigned longest_text = 96;  // NVML_DEVICE_{UUID,NAME}_V2_BUFFER_SIZE
inline constexpr int link_is_active = 1;      // NVML_FEATURE_ENABLED
inline constexpr int far_end_is_gpu = 0;      // NVML_NVLINK_DEVICE_TYPE_GPU
inline constexpr int far_end_is_switch = 2;   // NVML_NVLINK_DEVICE_TYPE_SWITCH

}  // namespace weft::topo::nvml
