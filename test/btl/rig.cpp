#include "btl/rig.hpp"

#include <thread>
#include <utility>

#include "base/cpu.hpp"
#include "base/error.hpp"

namespace weft::test {

Process::Process(MemoryJob& job, int rank, const Variant& variant) : peer_table{job, rank} {
  for (const btl::PacketKind kind : {first_kind, second_kind}) {
    dispatcher.on(kind, [this, kind](btl::Packet& packet) {
      received.push_back({.kind = kind,
                          .source = packet.source,
                          .header = {packet.header.begin(), packet.header.end()},
                          .payload = {packet.payload.begin(), packet.payload.end()},
                          .remote_payload = std::move(packet.remote_payload)});
    });
  }
  transport = variant.open(*this);
}

Process::~Process() {
  scheduler.abandon_tasks();
}

void Process::poll() {
  if (transport->progress() + scheduler.run(base::Thread::user) == 0) {
    base::relax_cpu();
  }
}

PendingGet::PendingGet(Process& process, btl::RemotePayload& remote_payload,
                       const datatype::Buffer& destination) {
  process.scheduler.start(run(remote_payload, destination), completion_);
}

base::Task<> PendingGet::run(btl::RemotePayload& remote_payload, datatype::Buffer destination) {
  succeeded_ = co_await remote_payload.get(destination);
}

bool PendingGet::succeeded() const {
  completion_.throw_if_failed();
  return succeeded_;
}

void repeat_until(const std::function<bool()>& condition, const std::function<void()>& step) {
  constexpr int steps_per_yield = 64;
  const base::Nanoseconds deadline = base::now() + 30 * base::second;
  for (int steps = 1; !condition(); ++steps) {
    if (base::now() > deadline) {
      base::fail(MPI_ERR_OTHER, "the test is stuck");
    }
    step();
    if (steps % steps_per_yield == 0) {
      std::this_thread::yield();
    }
  }
}

Rig::Rig(const Variant& variant) : job{.nodes = variant.nodes} {
  for (std::size_t rank = 0; rank < job.nodes.size(); ++rank) {
    processes.push_back(std::make_unique<Process>(job, static_cast<int>(rank), variant));
  }
}

void Rig::poll_until(const std::function<bool()>& condition) {
  repeat_until(condition, [this] {
    for (const auto& process : processes) {
      if (process) {
        process->poll();
      }
    }
  });
}

std::unique_ptr<btl::RemotePayload> Rig::send_rts(const datatype::Buffer& payload,
                                                  base::Completion& released) {
  receiver().received.clear();
  if (!sender().transport->send_rts(receiver().self(), {first_kind, {}}, payload,
                                    btl::AllowedMemory::any_memory, released)) {
    base::fail(MPI_ERR_OTHER, "the transport declined the RTS");
  }
  poll_until([this] { return !receiver().received.empty(); });
  return std::move(receiver().received.front().remote_payload);
}

bool Rig::get(btl::RemotePayload& remote_payload, const datatype::Buffer& destination) {
  const PendingGet get{receiver(), remote_payload, destination};
  poll_until([&] { return get.done(); });
  return get.succeeded();
}

}  // namespace weft::test
