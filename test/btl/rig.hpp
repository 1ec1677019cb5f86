// The transports of several processes, side by side in one, with a record of what each received.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/async/scheduler.hpp"
#include "base/config/settings.hpp"
#include "base/os/descriptor_server.hpp"
#include "btl/transport.hpp"
#include "support/cluster/memory_peer_table.hpp"
#include "topo/lazy_devices.hpp"

namespace weft::test {

// Two kinds, so that a test can see that the kind arrives.
inline constexpr auto first_kind = btl::PacketKind::eager;
inline constexpr auto second_kind = btl::PacketKind::credit;

struct Received {
  btl::PacketKind kind;
  btl::Peer source;
  std::vector<std::byte> header;
  std::vector<std::byte> payload;
  std::unique_ptr<btl::RemotePayload> remote_payload;
};

class Process;

// One way to set a transport up.
struct Variant {
  std::string name;
  std::function<std::unique_ptr<btl::Transport>(Process&)> open;
  std::vector<int> nodes{0, 0, 0};  // One for each process.
  bool has_rendezvous = true;
};

// The variants that must keep the contract. Each transport's test program defines this.
std::vector<Variant> variants();

class Process : base::Immovable {
 public:
  Process(MemoryJob& job, int rank, const Variant& variant);
  ~Process();

  btl::Peer self() const { return peer_table.self(); }

  // One round of progress.
  void poll();

  base::Settings settings = base::Settings::defaults();
  topo::LazyDevices devices{settings};
  base::Scheduler scheduler;
  MemoryPeerTable peer_table;
  btl::Dispatcher dispatcher;
  base::DescriptorServer server;
  std::unique_ptr<btl::Transport> transport;
  std::vector<Received> received;
};

// A RemotePayload::get() that is under way.
class PendingGet : base::Immovable {
 public:
  PendingGet(Process& process, btl::RemotePayload& remote_payload,
             const datatype::Buffer& destination);

  bool done() const { return completion_.done(); }

  // Throws if the get did.
  bool succeeded() const;

 private:
  base::Task<> run(btl::RemotePayload& remote_payload, datatype::Buffer destination);

  base::Completion completion_;
  bool succeeded_ = false;
};

// Calls `step` until `condition` holds, and throws if that takes unreasonably long.
void repeat_until(const std::function<bool()>& condition, const std::function<void()>& step);

class Rig : base::Immovable {
 public:
  explicit Rig(const Variant& variant);

  // They are one and the same in a variant with one process.
  Process& sender() { return *processes.front(); }
  Process& receiver() { return *processes.back(); }

  // Polls every process that has not been destroyed.
  void poll_until(const std::function<bool()>& condition);

  // Sends an RTS for `payload`, and returns what the receiver is given.
  std::unique_ptr<btl::RemotePayload> send_rts(const datatype::Buffer& payload,
                                               base::Completion& released);

  bool get(btl::RemotePayload& remote_payload, const datatype::Buffer& destination);

  MemoryJob job;
  std::vector<std::unique_ptr<Process>> processes;
};

}  // namespace weft::test
