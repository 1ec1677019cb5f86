// What /sys says of a PCI device. Tests put a /sys of their own under `root`.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::topo {

struct PciLink {
  unsigned width = 0;
  double gigatransfers = 0;
};

class PciFolder {
 public:
  // Both give nothing if there is no such PCI device.
  static std::optional<PciFolder> at(const std::string& root, const std::string& address);
  static std::optional<PciFolder> behind(const std::filesystem::path& link);

  std::string address() const { return path_.filename(); }
  bool is_nvidia_gpu() const;

  // From the CPU's root port down to the one that the device is plugged into.
  std::vector<PciFolder> bridges() const;

  std::optional<PciLink> current_link() const { return link("current"); }
  std::optional<PciLink> best_link() const { return link("max"); }

  // "off", or Linux's word, such as "identity" or "DMA-FQ".
  std::optional<std::string> iommu_mode() const;

  // As much of the configuration space as this user may read: 64 bytes, unless that is root.
  std::string configuration() const;

  bool operator==(const PciFolder&) const = default;

 private:
  std::optional<PciLink> link(const std::string& kind) const;

  std::filesystem::path path_;
};

// Nothing if /sys does not show whether there are any.
std::optional<std::vector<std::string>> pci_addresses(const std::string& root);

// Whether a port's Access Control Services send peer-to-peer traffic up to the CPU. Nothing
// if the configuration space is cut short.
std::optional<bool> acs_redirects(std::string_view configuration);

}  // namespace weft::topo
