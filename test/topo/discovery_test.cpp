#include "topo/discovery.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>

#include "base/immovable.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/node_once.hpp"
#include "base/text.hpp"
#include "support/catch.hpp"
#include "support/digit_grouping.hpp"
#include "topo/rdma.hpp"
#include "topo/servers.hpp"

namespace weft::topo {
namespace {

class ScopedVariable : base::Immovable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_{name} {
    setenv(name, value.c_str(), 1);
  }
  ~ScopedVariable() { unsetenv(name_); }

 private:
  const char* name_;
};

class FakeRoot : base::Immovable {
 public:
  ~FakeRoot() { std::filesystem::remove_all(folder_); }

  void add(const std::string& file) const {
    std::filesystem::create_directories((folder_ / file).parent_path());
    std::ofstream{folder_ / file}.flush();
  }

  Discovery discovery(const base::Settings& settings = base::Settings::defaults()) const {
    return Discovery{settings, folder_};
  }

 private:
  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / base::format("weft-{}", base::random_word());
};

// As if this host were the server, with an NVML that reports `gpus`.
Devices discovery_of(const test::Server& server, const std::optional<std::vector<Gpu>>& gpus) {
  REQUIRE(dlopen(FAKE_NVML, RTLD_NOW) != nullptr);
  const ScopedVariable hwloc{"HWLOC_XMLFILE", server.file};
  std::optional<ScopedVariable> nvml;
  if (gpus) {
    nvml.emplace("FAKE_NVML_DEVICES", encode({.gpus = *gpus}));
  }
  return Discovery{base::Settings::defaults()}.run();
}

// How many sockets of this network namespace wait to be accepted under that name.
int callers_waiting_for(const std::string& key) {
  const std::string name = base::format("@weft-{:016x}", std::hash<std::string>{}(key));
  std::ifstream sockets{"/proc/net/unix"};
  int count = -1;  // The listener is listed too.
  for (std::string line; getline(sockets, line);) {
    count += line.find(name) == std::string::npos ? 0 : 1;
  }
  return count;
}

TEST_CASE("discovery matters only with several GPUs, or one and several NUMA nodes") {
  const FakeRoot root;
  CHECK_FALSE(root.discovery().matters());
  root.add("dev/nvidiactl");
  root.add("dev/nvidia3");
  CHECK_FALSE(root.discovery().matters());
  root.add(GENERATE("dev/nvidia5", "sys/devices/system/node/node1"));
  CHECK(root.discovery().matters());
  base::Settings settings = base::Settings::defaults();
  settings.gpu = false;
  CHECK_FALSE(root.discovery(settings).matters());
}

TEST_CASE("NVML gives the GPUs and their links, and hwloc their places") {
  const test::Server server{GENERATE("nvswitch", "cube_mesh")};
  Devices expected = server.devices;
  expected.gpus[2].uuid = "GPU-known-to-NVML-alone";
  const Devices found = discovery_of(server, {{expected.gpus.rbegin(), expected.gpus.rend()}});
  CHECK(found == expected);
}

TEST_CASE("a GPU that the process may not open is not counted") {
  const test::Server server{"pcie"};
  std::vector<Gpu> gpus{server.devices.gpus[1], server.devices.gpus[4]};
  gpus[0].uuid.clear();
  CHECK(discovery_of(server, gpus).gpus == std::vector{server.devices.gpus[4]});
}

TEST_CASE("there are no GPUs if NVML fails or disagrees with hwloc") {
  const test::Server server{"pcie"};
  CHECK(discovery_of(server, std::nullopt).gpus.empty());
  const Gpu unknown_gpu{.slot = {.address = pci_address(1, 2)}, .uuid = "GPU-1"};
  CHECK(discovery_of(server, {{server.devices.gpus[0], unknown_gpu}}).gpus.empty());
}

TEST_CASE("mpirun's report replaces discovery only where the same GPUs can be opened") {
  const Devices devices = test::Server{"pcie"}.devices;
  const FakeRoot root;
  const ScopedVariable report{Discovery::report_variable, root.discovery().report(devices)};
  CHECK(root.discovery().run() == devices);
  root.add("dev/nvidiactl");
  root.add("dev/nvidia0");
  CHECK(root.discovery().run() != devices);
}

TEST_CASE("UCX's version is read alike in any locale") {
  const test::DigitGrouping german{'.'};
  CHECK(gpudirect_by(true, "1.14.0", "/nonexistent") == "dma-buf");
  CHECK(gpudirect_by(true, "1.13.1", "/nonexistent").empty());
}

TEST_CASE("callers that come during the first one's work take its result, and later ones do not") {
  const std::string key = std::to_string(base::random_word());
  const auto ask = [&key] { return base::once_on_node(key, [] { return "its own"; }); };
  std::future<std::string> second;
  const std::string first = base::once_on_node(key, [&] {
    second = std::async(std::launch::async, ask);
    while (callers_waiting_for(key) < 1 &&
           second.wait_for(std::chrono::milliseconds{1}) != std::future_status::ready) {
    }
    return "shared";
  });
  CHECK(first == "shared");
  CHECK(second.get() == "shared");
  CHECK(ask() == "its own");
}

}  // namespace
}  // namespace weft::topo
