// The transports and devices that a UCX has, by its own names.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft::btl_ucx {

struct Resource {
  std::string transport;  // "rc_mlx5"
  std::string device;     // "mlx5_0:1"
};

inline bool is_rdma(std::string_view transport) {
  return transport.ends_with("_verbs") || transport.ends_with("_mlx5") || transport == "srd";
}

// A port comes once for each of its transports.
inline std::vector<std::string> rdma_ports_among(std::span<const Resource> resources) {
  std::vector<std::string> ports;
  for (const Resource& resource : resources) {
    if (is_rdma(resource.transport)) {
      ports.push_back(resource.device);
    }
  }
  return ports;
}

}  // namespace weft::btl_ucx
