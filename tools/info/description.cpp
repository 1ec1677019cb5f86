// The document of plain `weft-info`: the build, the settings, the nodes and the ranks.
#include <mpi.h>
#include <unistd.h>

#include <set>
#include <variant>

#include "base/config/tuning_file.hpp"
#include "base/os/programs.hpp"
#include "base/text.hpp"
#include "boot/process_environment.hpp"
#include "runtime/transports.hpp"
#include "tools/info/build_facts.hpp"
#include "tools/info/document.hpp"
#include "topo/discovery.hpp"
#include "topo/machine.hpp"
#include "topo/nvml.hpp"

namespace weft::info {
namespace {

Json build_json() {
  const auto if_any = [](std::string_view version) {
    return version.empty() ? Json{} : Json(version);
  };
  return {{"mpi", base::format("{}.{}", MPI_VERSION, MPI_SUBVERSION)},
          {"type", build::type},
          {"compiler", build::compiler},
          {"cuda", if_any(build::cuda)},
          {"ucx", if_any(build::ucx)},
          {"pmix", build::pmix},
          {"hwloc", build::hwloc}};
}

Json settings_json(const base::Settings& settings) {
  const base::Thresholds tuned = base::TuningFile::of(environ).read();
  Json rows = Json::array();
  for (const base::Setting& setting : base::settings_table()) {
    std::string text{base::variable_in(environ, setting.name)};
    std::string_view source = "environment";
    if (base::trim(text).empty()) {
      const auto threshold = tuned.find(setting.name);
      const bool is_tuned = threshold != tuned.end();
      text = is_tuned ? base::size_as_typed(threshold->second) : std::string{setting.default_value};
      source = is_tuned ? "tuning file" : "default";
    }
    rows.push_back(
        {{"name", setting.name},
         {"value", std::visit([&](auto member) { return Json(settings.*member); }, setting.member)},
         {"text", text},
         {"source", source},
         {"default", setting.default_value},
         {"description", setting.description}});
  }
  return rows;
}

Json ucx_json(const UcxTrial& ucx) {
  if (!ucx.installation) {
    return {{"failure", ucx.failure}};
  }
  Json transports = Json::object();
  for (const btl_ucx::Resource& resource : ucx.installation->resources) {
    transports[resource.transport].push_back(resource.device);
  }
  return {{"version", ucx.installation->version},
          {"cuda", ucx.installation->supports_cuda},
          {"transports", transports}};
}

// A sandbox may show NVML a GPU and hwloc no PCI tree. Such a GPU has no buses.
topo::Devices devices_to_show(const base::Settings& settings) {
  topo::Devices devices = topo::Discovery{settings}.run();
  if (devices.gpus.empty()) {
    devices.gpus = topo::gpus_from_nvml();
  }
  return devices;
}

// A row and a column of the matrix.
struct MatrixEntry {
  std::string label;
  const topo::Slot* slot;
  const topo::Gpu* gpu;
};

std::string distance_text(const MatrixEntry& from, const MatrixEntry& to) {
  topo::Distance distance{topo::path_between(*from.slot, *to.slot)};
  if (from.gpu != nullptr && to.gpu != nullptr) {
    distance = topo::distance_between(*from.gpu, *to.gpu);
  } else if (&from != &to && distance.path == topo::Path::same_device) {
    distance.path = topo::Path::one_switch;  // Two ports of one NIC.
  }
  const bool is_known =
      distance.path <= topo::Path::nvlink || (!from.slot->buses.empty() && !to.slot->buses.empty());
  return is_known ? topo::to_text(distance) : "?";
}

Json devices_json(const topo::Devices& devices) {
  std::vector<MatrixEntry> entries;
  Json rows = Json::array();
  for (const topo::Gpu& gpu : devices.gpus) {
    entries.push_back({base::format("GPU{}", &gpu - devices.gpus.data()), &gpu.slot, &gpu});
    rows.push_back({{"label", entries.back().label}, {"name", gpu.model}, {"uuid", gpu.uuid}});
  }
  for (const topo::Nic& nic : devices.nics) {
    entries.push_back({base::format("NIC{}", &nic - devices.nics.data()), &nic.slot, nullptr});
    rows.push_back({{"label", entries.back().label}, {"name", nic.name}});
  }
  for (std::size_t index = 0; index < entries.size(); ++index) {
    Json& row = rows[index];
    row["pci"] = topo::pci_address_text(entries[index].slot->address);
    row["processors"] = topo::to_text(entries[index].slot->processors);
    for (const MatrixEntry& other : entries) {
      row["distances"][other.label] = distance_text(entries[index], other);
    }
  }
  return rows;
}

Json path_json(const PathInfo& path_info) {
  return {{"path", path_info.path}, {"reason", path_info.reason}};
}

// Consecutive peers that are reached alike share an entry.
Json paths_json(const std::vector<PeerPaths>& paths, std::size_t self) {
  Json runs = Json::array();
  for (std::size_t peer = 0; peer < paths.size(); ++peer) {
    if (peer == self) {
      continue;
    }
    if (peer != 0 && peer - 1 != self && paths[peer] == paths[peer - 1]) {
      runs.back()["last"] = peer;
      continue;
    }
    runs.push_back({{"first", peer},
                    {"last", peer},
                    {"host", path_json(paths[peer].host)},
                    {"device", paths[peer].device ? path_json(*paths[peer].device) : Json{}}});
  }
  return runs;
}

}  // namespace

std::string json_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json node_part(const base::Settings& settings) {
  const topo::Machine machine = topo::Machine::discover(settings.topology_file);
  const topo::Processors all = machine.processors();
  return {{"host", boot::own_host_name()},
          {"processors", topo::to_text(all)},
          {"cores", machine.divide(all, topo::Level::core).size()},
          {"numa_nodes", machine.divide(all, topo::Level::numa_node).size()},
          {"ucx", ucx_json(UcxTrial::run(settings))},
          {"devices", devices_json(devices_to_show(settings))}};
}

Json rank_part(runtime::Engine& engine, const Cuda& cuda, const PathProbe& path_probe) {
  const std::size_t rank = index_of(engine.job().self());
  const topo::Machine machine = topo::Machine::discover(engine.settings().topology_file);
  Json notices = Json::array();
  for (const Notice& announcement : path_probe.placement()) {
    notices.push_back(announcement.what);
  }
  const btl::Transport* network = engine.transports().network();
  const std::vector<std::string> ports =
      network != nullptr ? network->rdma_ports() : std::vector<std::string>{};
  return {{"rank", rank},
          {"host", boot::own_host_name()},
          {"processors", topo::to_text(machine.allowed())},
          {"bound", machine.allowed() != machine.processors()},
          {"gpu", cuda.own() != nullptr ? Json(topo::gpu_uuid_text(cuda.own()->uuid)) : Json{}},
          {"rdma_ports", std::set<std::string>{ports.begin(), ports.end()}},
          {"notices", notices},
          {"paths", paths_json(path_probe.paths(), rank)}};
}

Json description_of(const base::Settings& settings, const std::vector<Json>& parts) {
  Json document{{"version", build::version},
                {"build", build_json()},
                {"settings", settings_json(settings)},
                {"nodes", Json::array()},
                {"ranks", Json::array()}};
  for (const Json& part : parts) {
    if (part.contains("node")) {
      document["nodes"].push_back(part["node"]);
    }
    if (part.contains("rank")) {
      document["ranks"].push_back(part["rank"]);
    }
  }
  return document;
}

}  // namespace weft::info
