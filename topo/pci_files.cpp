#include "topo/pci_files.hpp"

#include <cstdint>
#include <locale>
#include <sstream>
#include <system_error>

#include "topo/system_files.hpp"

namespace weft::topo {
namespace {

// "0000:3b:00.0", where a host bridge's folder is "pci0000:3a".
bool is_pci_address(const std::string& name) {
  return name.size() >= std::string_view{"0000:00:00.0"}.size() && name[name.size() - 2] == '.' &&
         name.find_first_not_of("0123456789abcdef:.") == std::string::npos;
}

std::uint32_t register_at(std::string_view configuration, std::size_t offset) {
  std::uint32_t value = 0;
  for (std::size_t byte = 0; byte < sizeof value; ++byte) {
    value |= std::uint32_t{static_cast<unsigned char>(configuration[offset + byte])} << (8 * byte);
  }
  return value;
}

}  // namespace

std::optional<PciFolder> PciFolder::at(const std::string& root, const std::string& address) {
  return behind(root + "/sys/bus/pci/devices/" + address);
}

std::optional<PciFolder> PciFolder::behind(const std::filesystem::path& link) {
  PciFolder folder;
  std::error_code error;
  folder.path_ = std::filesystem::canonical(link, error);
  return !error && is_pci_address(folder.address()) ? std::optional{folder} : std::nullopt;
}

bool PciFolder::is_nvidia_gpu() const {
  return read_value(path_ / "vendor") == "0x10de" &&
         read_value(path_ / "class").value_or("").starts_with("0x03");
}

std::vector<PciFolder> PciFolder::bridges() const {
  std::vector<PciFolder> bridges;
  PciFolder above;
  for (above.path_ = path_.parent_path(); is_pci_address(above.address());
       above.path_ = above.path_.parent_path()) {
    bridges.insert(bridges.begin(), above);
  }
  return bridges;
}

std::optional<std::string> PciFolder::iommu_mode() const {
  std::error_code error;
  if (!std::filesystem::is_symlink(path_ / "iommu_group", error)) {
    return "off";
  }
  return read_value(path_ / "iommu_group/type");
}

std::string PciFolder::configuration() const {
  return read_file(path_ / "config").value_or("");
}

// The files read like "16" and "32.0 GT/s PCIe". A virtual function has "0" and "Unknown".
std::optional<PciLink> PciFolder::link(const std::string& kind) const {
  std::istringstream text{read_value(path_ / (kind + "_link_width")).value_or("?") + ' ' +
                          read_value(path_ / (kind + "_link_speed")).value_or("?")};
  text.imbue(std::locale::classic());
  PciLink link;
  const bool is_known = text >> link.width >> link.gigatransfers && link.width != 0;
  return is_known ? std::optional{link} : std::nullopt;
}

std::optional<std::vector<std::string>> pci_addresses(const std::string& root) {
  return names_in(root + "/sys/bus/pci/devices");
}

// Extended capabilities form a list. Each starts with a 16-bit id, and the offset of the next in
// its top 12 bits.
std::optional<bool> acs_redirects(std::string_view configuration) {
  constexpr std::size_t first_capability = 0x100;
  constexpr std::size_t capability_bytes = 8;
  constexpr std::uint32_t acs_id = 0x000d;
  constexpr std::uint32_t request_or_completion_redirect = 0x0004 | 0x0008;

  std::size_t offset = first_capability;
  for (std::size_t steps = 0; offset >= first_capability; ++steps) {
    if (offset + capability_bytes > configuration.size() || steps > configuration.size()) {
      return std::nullopt;
    }
    const std::uint32_t header = register_at(configuration, offset);
    if ((header & 0xffffU) == acs_id) {
      const std::uint32_t control = register_at(configuration, offset + 4) >> 16U;
      return (control & request_or_completion_redirect) != 0;
    }
    offset = header >> 20U & ~3U;
  }
  return false;
}

}  // namespace weft::topo
