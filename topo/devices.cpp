#include "topo/devices.hpp"

#include <algorithm>
#include <array>
#include <concepts>
#include <iomanip>
#include <locale>
#include <sstream>

#include "base/error.hpp"

namespace weft::topo {
namespace {

// One list of each record's fields serves both directions.
void transfer(auto& coder, Slot& slot) {
  coder(slot.address, slot.buses, slot.processors);
}

void transfer(auto& coder, Gpu& gpu) {
  coder(gpu.slot, gpu.uuid, gpu.model, gpu.links_to_gpus, gpu.links_to_switches);
}

void transfer(auto& coder, Nic& nic) {
  coder(nic.slot, nic.name, nic.is_infiniband, nic.pci_megabytes_per_second);
}

class Encoder {
 public:
  Encoder() { text_.imbue(std::locale::classic()); }

  void operator()(auto&... fields) { (put(fields), ...); }
  std::string text() const { return text_.str(); }

 private:
  void put(std::string& field) { text_ << std::quoted(field) << ' '; }

  template <class Item>
  void put(std::vector<Item>& items) {
    text_ << items.size() << ' ';
    for (Item& item : items) {
      put(item);
    }
  }

  template <class Field>
  void put(Field& field) {
    if constexpr (std::integral<Field>) {
      text_ << field << ' ';
    } else {
      transfer(*this, field);
    }
  }

  std::ostringstream text_;
};

class Decoder {
 public:
  explicit Decoder(std::string_view text) : text_{std::string{text}} {
    text_.imbue(std::locale::classic());
  }

  void operator()(auto&... fields) { (take(fields), ...); }
  bool failed() const { return text_.fail(); }

 private:
  void take(std::string& field) { text_ >> std::quoted(field); }

  // A list grows only as its items arrive, so a wild count costs no memory.
  template <class Item>
  void take(std::vector<Item>& items) {
    std::size_t count = 0;
    text_ >> count;
    while (items.size() < count && !failed()) {
      take(items.emplace_back());
    }
  }

  template <class Field>
  void take(Field& field) {
    if constexpr (std::integral<Field>) {
      text_ >> field;
    } else {
      transfer(*this, field);
    }
  }

  std::istringstream text_;
};

}  // namespace

Path path_between(const Slot& from, const Slot& to) {
  if (from.address == to.address) {
    return Path::same_device;
  }
  const auto [from_fork, to_fork] = std::ranges::mismatch(from.buses, to.buses);
  const auto shared_buses = from_fork - from.buses.begin();
  if (shared_buses == 0) {
    return from.processors == to.processors ? Path::numa_node : Path::system;
  }
  if (shared_buses == 1) {
    return Path::host_bridge;
  }
  // A switch is a bus, with one more behind each of its ports.
  const bool directly_below = from.buses.end() - from_fork <= 1 && to.buses.end() - to_fork <= 1;
  return directly_below ? Path::one_switch : Path::switches;
}

Distance distance_between(const Gpu& from, const Gpu& to) {
  const Path over_pci = path_between(from.slot, to.slot);
  const auto direct = std::ranges::count(from.links_to_gpus, to.slot.address);
  const unsigned links =
      static_cast<unsigned>(direct) + std::min(from.links_to_switches, to.links_to_switches);
  if (over_pci == Path::same_device || links == 0) {
    return {over_pci};
  }
  return {Path::nvlink, links};
}

std::string to_text(Distance distance) {
  constexpr std::array names{"X", "NV", "PIX", "PXB", "PHB", "NODE", "SYS"};
  const std::string name = names.at(static_cast<std::size_t>(distance.path));
  return distance.path == Path::nvlink ? name + std::to_string(distance.nvlinks) : name;
}

std::string pci_address_text(PciAddress address) {
  return base::format("{:04x}:{:02x}:{:02x}.{:x}", address >> 16U, address >> 8U & 0xffU,
                      address >> 3U & 0x1fU, address & 7U);
}

std::string gpu_uuid_text(const std::array<char, 16>& uuid) {
  std::string text = "GPU";
  for (std::size_t index = 0; index < uuid.size(); ++index) {
    const bool starts_group = index == 0 || index == 4 || index == 6 || index == 8 || index == 10;
    text +=
        base::format("{}{:02x}", starts_group ? "-" : "", static_cast<unsigned char>(uuid[index]));
  }
  return text;
}

std::string encode(const Devices& devices) {
  Devices fields = devices;
  Encoder encoder;
  encoder(fields.gpus, fields.nics);
  return encoder.text();
}

Devices decode_devices(std::string_view text) {
  Devices devices;
  Decoder decoder{text};
  decoder(devices.gpus, devices.nics);
  if (decoder.failed()) {
    base::fail(MPI_ERR_OTHER, "a list of devices is damaged; do all ranks run the same Weft?");
  }
  return devices;
}

}  // namespace weft::topo
