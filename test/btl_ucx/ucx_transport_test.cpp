#include "btl_ucx/ucx_transport.hpp"

#include <chrono>
#include <cstdlib>
#include <future>

#include "btl/rig.hpp"
#include "btl_ucx/config.hpp"
#include "btl_ucx/info_parser.hpp"
#include "support/catch.hpp"

namespace weft::test {
namespace {

using datatype::Buffer;

// Who has reported the loss of whom.
using LostPeers = std::vector<std::pair<btl::Peer, btl::Peer>>;

std::unique_ptr<btl::Transport> open_ucx(Process& process,
                                         const std::shared_ptr<LostPeers>& lost_peers) {
  // Shared memory is allowed throughout: the transport itself must keep it within a node.
  setenv("UCX_TLS", "sm,tcp", 1);
  setenv("UCX_NET_DEVICES", "lo", 1);
  return btl_ucx::open_transport(
      {.settings = process.settings,
       .scheduler = process.scheduler,
       .peer_table = process.peer_table,
       .dispatcher = process.dispatcher,
       .devices = process.devices,
       .on_peer_lost = [&process, lost_peers](btl::Peer peer, const base::Error& /*error*/) {
         lost_peers->emplace_back(process.self(), peer);
       }});
}

Variant ucx(bool one_node,
            const std::shared_ptr<LostPeers>& lost_peers = std::make_shared<LostPeers>()) {
  return {.name = one_node ? "one node" : "a node each",
          .open = [lost_peers](Process& process) { return open_ucx(process, lost_peers); },
          .nodes = one_node ? std::vector{0, 0, 0} : std::vector{0, 1, 2}};
}

void exchange_a_packet(Rig& rig) {
  rig.sender().transport->send(rig.receiver().self(), {first_kind, {}});
  rig.receiver().transport->send(rig.sender().self(), {first_kind, {}});
  rig.poll_until(
      [&] { return !rig.sender().received.empty() && !rig.receiver().received.empty(); });
}

void flush(Rig& rig, Process& process) {
  base::Completion flushed;
  process.scheduler.start(process.transport->flush(), flushed);
  rig.poll_until([&] { return flushed.done(); });
  flushed.throw_if_failed();
}

TEST_CASE("UCX uses shared memory within a node and the network between nodes") {
  const bool one_node = GENERATE(false, true);
  Rig rig{ucx(one_node)};
  exchange_a_packet(rig);

  const std::vector<std::string> names = rig.sender().transport->lanes_to(rig.receiver().self());
  REQUIRE(!names.empty());
  if (one_node) {
    CHECK((names.front() == "sysv" || names.front() == "posix"));
  } else {
    CHECK(names.front() == "tcp");
  }
}

TEST_CASE("TCP's interfaces count as in use only where UCX has no RDMA device") {
  const std::string tcp =
      "#      resource 0  :  md 0  dev 0  flags -- self/memory\n"
      "#      resource 1  :  md 1  dev 1  flags -- tcp/eth0\n"
      "#      resource 2  :  md 1  dev 2  flags -- tcp/ib0\n";
  const std::string rdma = "#      resource 3  :  md 2  dev 3  flags -- rc_mlx5/mlx5_0:1\n";
  CHECK(btl_ucx::tcp_interfaces_in_use(tcp) == std::vector<std::string>{"eth0", "ib0"});
  CHECK(btl_ucx::tcp_interfaces_in_use(tcp + rdma).empty());
  for (std::size_t length = 0; length < tcp.find("tcp/"); ++length) {
    CHECK(btl_ucx::tcp_interfaces_in_use(tcp.substr(0, length)).empty());
  }
}

TEST_CASE("RDMA transports repeat a packet for the whole outage, unless the user says otherwise") {
  const std::vector<btl_ucx::Resource> resources{{"dc_mlx5", "mlx5_0:1"}, {"ud_mlx5", "mlx5_0:1"}};
  const double outage = GENERATE(30, 100);
  setenv("UCX_UD_TIMEOUT", "5s", 1);
  {
    btl_ucx::DefaultVariables variables;
    btl_ucx::add_timeouts(variables, resources, base::Keepalive::for_outage(outage));
    const char* pause = std::getenv("UCX_RC_TIMEOUT");
    REQUIRE(pause != nullptr);
    constexpr int retries = 7;
    CHECK(retries * std::stod(pause) >= outage);
    CHECK(retries * std::stod(pause) < 2 * outage);
    CHECK(std::getenv("UCX_TCP_KEEPCNT") == nullptr);
  }
  CHECK(std::getenv("UCX_RC_TIMEOUT") == nullptr);
  const char* users = std::getenv("UCX_UD_TIMEOUT");
  REQUIRE(users != nullptr);
  CHECK(std::string{users} == "5s");
  unsetenv("UCX_UD_TIMEOUT");
}

TEST_CASE("a peer that vanishes is reported once, and packets for it are dropped") {
  const auto lost_peers = std::make_shared<LostPeers>();
  const Variant variant = ucx(GENERATE(false, true), lost_peers);
  INFO(variant.name);
  Rig rig{variant};
  exchange_a_packet(rig);
  const btl::Peer gone = rig.receiver().self();
  rig.processes.back().reset();

  rig.poll_until([&] { return !lost_peers->empty(); });
  btl::Transport& transport = *rig.sender().transport;
  const std::vector<std::byte> payload(transport.max_payload_bytes());
  for (int packet = 0; packet < 100; ++packet) {
    REQUIRE(transport.try_send(gone, {first_kind, {}}, payload));
    rig.sender().poll();
  }
  CHECK(*lost_peers == LostPeers{{rig.sender().self(), gone}});
}

TEST_CASE("what was sent before a flush arrives, and leaving after it is no loss") {
  const auto lost_peers = std::make_shared<LostPeers>();
  const Variant variant = ucx(GENERATE(false, true), lost_peers);
  INFO(variant.name);
  Rig rig{variant};
  const std::vector<std::byte> payload(30'000);
  std::size_t sent = 0;
  while (rig.sender().transport->try_send(rig.receiver().self(), {first_kind, {}}, payload)) {
    ++sent;
  }
  for (const auto& process : rig.processes) {
    flush(rig, *process);
  }
  std::unique_ptr<Process> leaver = std::move(rig.processes.front());
  const std::future<void> left = std::async(std::launch::async, [&] {
    leaver->transport->close();
    leaver.reset();
  });
  rig.poll_until(
      [&] { return left.wait_for(std::chrono::seconds{0}) == std::future_status::ready; });

  rig.poll_until([&] { return rig.receiver().received.size() == sent; });
  rig.poll_until([&] { return rig.receiver().transport->arm_doorbell().has_value(); });
  rig.receiver().transport->close();
  CHECK(lost_peers->empty());
}

TEST_CASE("a UCX without CUDA is never given device memory") {
  Rig rig{ucx(true)};
  const std::vector<std::byte> payload(1000);
  Buffer on_device = Buffer::on_host(payload);

  // Nothing may follow this pointer.
  on_device.device = reinterpret_cast<gpu::Context*>(&on_device);
  const bool has_cuda = btl_ucx::inspect_installation(rig.sender().settings).supports_cuda;
  base::Completion released;
  CHECK(!rig.sender().transport->send_rts(
      rig.receiver().self(), {first_kind, {}}, on_device,
      has_cuda ? btl::AllowedMemory::host_memory : btl::AllowedMemory::any_memory, released));
  if (!has_cuda) {
    CHECK(!rig.get(*rig.send_rts(Buffer::on_host(payload), released), on_device));
    rig.poll_until([&] { return released.done(); });
  }
}

TEST_CASE("a library that is missing, or is not UCX, gets an error that names the setting") {
  const std::string library = GENERATE("/nowhere/libucp.so.0", "libm.so.6");
  const auto open = [&](Process& process) {
    process.settings.ucx_library = library;
    return open_ucx(process, nullptr);
  };
  std::string cause;
  try {
    const Rig rig{{.open = open}};
  } catch (const base::Error& error) {
    cause = error.what();
  }
  CHECK(cause.find("WEFT_UCX_LIBRARY") != std::string::npos);
}

}  // namespace

std::vector<Variant> variants() {
  return {ucx(false), ucx(true)};
}

}  // namespace weft::test
