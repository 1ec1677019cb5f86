#include "btl_shm/shm_transport.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>
#include <future>

#include "base/error.hpp"
#include "btl/rig.hpp"
#include "support/catch.hpp"
#include "support/pattern.hpp"

namespace weft::test {
namespace {

using namespace btl_shm;
using datatype::Buffer;

Variant shm(int ranks_on_node, bool single_copy = true) {
  const auto open = [=](Process& process) {
    process.settings.shm_single_copy = single_copy;
    return std::make_unique<ShmTransport>(process.settings, process.scheduler, process.peer_table,
                                          process.dispatcher, process.server, ranks_on_node);
  };
  return {.name = base::format("{} ranks, single copy {}", ranks_on_node, single_copy),
          .open = open,
          .has_rendezvous = single_copy};
}

// Runs `function` on a thread to which the OS denies one system call, as a container might.
template <class Function>
auto without_system_call(unsigned number, Function function) {
  const auto confined = [&] {
    std::array<sock_filter, 4> rules{{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    }};
    const sock_fprog filter{rules.size(), rules.data()};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) != 0 ||
        prctl(PR_SET_SECCOMP, static_cast<unsigned long>(SECCOMP_MODE_FILTER), &filter) != 0) {
      base::fail_with_errno("filter a thread's system calls");
    }
    return function();
  };
  return std::async(std::launch::async, confined).get();
}

// The rig's other processes may be in use on other threads.
void poll_alone_until(Process& process, const std::function<bool()>& condition) {
  repeat_until(condition, [&] { process.poll(); });
}

bool try_send_rts(Rig& rig, const Buffer& payload, base::Completion& released) {
  return rig.sender().transport->send_rts(rig.receiver().self(), {first_kind, {}}, payload,
                                          btl::AllowedMemory::any_memory, released);
}

// A large payload whose RTS the receiver has.
struct LargeRendezvous {
  Rig rig{shm(3)};
  std::vector<std::byte> payload = pattern(1, 6'000'001);
  std::vector<std::byte> destination = std::vector<std::byte>(payload.size());
  base::Completion released;
  std::unique_ptr<btl::RemotePayload> remote_payload =
      rig.send_rts(Buffer::on_host(payload), released);
};

TEST_CASE("a rank's rings stay within a few MiB as its node fills") {
  for (const int ranks : {2, 16, 17, 33, 64, 128}) {
    const RingShape shape = RingShape::for_node_of(ranks);
    CHECK((ranks - 1) * shape.total_bytes() < 5 * base::mebibyte);
    CHECK(shape.total_bytes() <= largest_ring_bytes());
  }
}

TEST_CASE("chunks cover a payload of any size once") {
  for (const std::size_t bytes : {1UL, 24'575UL, 24'576UL, 1'048'577UL, 1UL << 31, 1UL << 40}) {
    const Chunks chunks{bytes};
    const std::size_t last = chunks.count() - 1;
    CHECK(chunks.count() <= UINT16_MAX);
    CHECK(chunks.bytes_of(last) != 0);
    CHECK(chunks.offset_of(last) + chunks.bytes_of(last) == bytes);
  }
}

TEST_CASE("a sender that is late for one copy gets no chunk of the next") {
  CooperativeCopy copy{};
  const CooperativeCopy::Generation first = copy.open(2);
  CHECK(copy.claim_front() == 1U);
  const CooperativeCopy::Generation second = copy.open(4);

  CHECK(!copy.claim_back(first));
  CHECK(copy.claim_back(second) == 3U);
  CHECK(copy.close() == 3);
  CHECK(!copy.claim_back(second));
}

TEST_CASE("packets stay in order over more laps than a slot can count") {
  Rig rig{shm(500)};
  const std::uint32_t total = 300 * RingShape::for_node_of(500).slots;
  std::uint32_t in_order = 0;
  rig.receiver().dispatcher.on(first_kind, [&](const btl::Packet& packet) {
    in_order += base::read_as<std::uint32_t>(packet.header) == in_order ? 1 : total;
  });
  for (std::uint32_t number = 0; number < total; ++number) {
    rig.sender().transport->send(rig.receiver().self(), {first_kind, base::bytes_of(number)});
    rig.receiver().poll();
  }
  CHECK(in_order == total);
}

TEST_CASE("a full ring keeps the scheduler polling until its backlog has left") {
  Rig rig{shm(3)};
  while (!rig.sender().scheduler.polling()) {
    rig.sender().transport->send(rig.receiver().self(), {first_kind, {}});
  }
  rig.receiver().poll();
  CHECK(!rig.sender().transport->try_send(rig.receiver().self(), {first_kind, {}}, {}));

  rig.sender().poll();
  CHECK(!rig.sender().scheduler.busy());
  CHECK(rig.sender().transport->try_send(rig.receiver().self(), {first_kind, {}}, {}));
}

TEST_CASE("a writer past the last ring is refused") {
  Rig rig{shm(3)};
  const auto shm_address =
      base::read_as<ShmAddress>(rig.job.modex_entries.at({rig.receiver().self(), "weft.shm"}));
  const base::Mapping segment_header =
      base::PeerSegment{shm_address.segment}.map(0, segment_header_bytes());
  reinterpret_cast<SegmentHeader*>(segment_header.data())->rings_claimed =
      3 + max_foreign_peers - 1;

  rig.processes[0]->transport->send(rig.receiver().self(), {first_kind, {}});
  CHECK_THROWS_AS(rig.processes[1]->transport->send(rig.receiver().self(), {first_kind, {}}),
                  base::Error);
  rig.poll_until([&] { return rig.receiver().received.size() == 1; });
}

TEST_CASE_METHOD(LargeRendezvous, "a receiver finishes a copy while its sender is away") {
  const PendingGet get{rig.receiver(), *remote_payload, Buffer::on_host(destination)};
  poll_alone_until(rig.receiver(), [&] { return get.done(); });
  CHECK(get.succeeded());
  CHECK(mismatch(destination, payload) == "");
}

TEST_CASE_METHOD(LargeRendezvous, "a sender finishes a copy while its receiver is away") {
  const PendingGet get{rig.receiver(), *remote_payload, Buffer::on_host(destination)};
  rig.sender().poll();
  poll_alone_until(rig.sender(), [&] { return !rig.sender().scheduler.busy(); });
  CHECK(mismatch(destination, payload) == "");

  rig.poll_until([&] { return get.done(); });
  CHECK(get.succeeded());
}

TEST_CASE_METHOD(LargeRendezvous, "the receiver redoes a chunk that the sender may not write") {
  CHECK(without_system_call(SYS_process_vm_writev, [&] {
    return rig.get(*remote_payload, Buffer::on_host(destination));
  }));
  CHECK(mismatch(destination, payload) == "");
}

TEST_CASE_METHOD(LargeRendezvous, "a receiver that may not read its sender gets no further RTS") {
  CHECK(!without_system_call(SYS_process_vm_readv, [&] {
    return rig.get(*remote_payload, Buffer::on_host(destination));
  }));
  remote_payload.reset();
  rig.poll_until([&] { return released.done(); });
  CHECK(!try_send_rts(rig, Buffer::on_host(payload), released));
}

TEST_CASE_METHOD(LargeRendezvous, "pages that the OS refuses fail one get and not the next") {
  const base::Mapping refused = base::Mapping::anonymous(payload.size());
  REQUIRE(mprotect(refused.data() + 4 * base::mebibyte, base::page_bytes(), PROT_NONE) == 0);
  CHECK(!rig.get(*remote_payload, Buffer::on_host(refused.bytes())));

  remote_payload.reset();
  rig.poll_until([&] { return released.done(); });
  remote_payload = rig.send_rts(Buffer::on_host(payload), released);
  CHECK(rig.get(*remote_payload, Buffer::on_host(destination)));
}

TEST_CASE_METHOD(LargeRendezvous,
                 "a remote payload outlives its sender, even with the ring back to it full") {
  const btl::Peer sender = rig.sender().self();
  rig.processes.front().reset();
  while (rig.receiver().transport->try_send(sender, {first_kind, {}}, {})) {
  }
  remote_payload.reset();
  CHECK(rig.receiver().scheduler.polling());
}

TEST_CASE("send_rts declines where single copies are forbidden or turned off") {
  const std::vector<std::byte> payload(100);
  base::Completion released;
  Rig forbidden{shm(3)};
  CHECK(!without_system_call(SYS_process_vm_readv, [&] {
    return try_send_rts(forbidden, Buffer::on_host(payload), released);
  }));

  Rig turned_off{shm(3, false)};
  CHECK(!try_send_rts(turned_off, Buffer::on_host(payload), released));
}

TEST_CASE("a pid that names another process is not trusted") {
  const base::CmaExport own{true, std::nullopt};
  base::CmaKey foreign_peer = own.key();
  ++foreign_peer.token;
  CHECK(base::CmaPeer{own.key()}.reachable());
  CHECK(!base::CmaPeer{foreign_peer}.reachable());
}

TEST_CASE_METHOD(LargeRendezvous, "a copy goes ahead unaided when no shared record is left") {
  std::deque<PendingGet> pending_gets;
  for (std::size_t copy = 0; copy < SegmentHeader{}.copies.size(); ++copy) {
    pending_gets.emplace_back(rig.receiver(), *remote_payload,
                              Buffer::on_host(destination).slice(0, 1'100'000));
  }
  const PendingGet& last =
      pending_gets.emplace_back(rig.receiver(), *remote_payload, Buffer::on_host(destination));
  rig.poll_until([&] { return std::ranges::all_of(pending_gets, &PendingGet::done); });
  CHECK(last.succeeded());
  CHECK(mismatch(destination, payload) == "");
}

TEST_CASE("copies stay intact while both sides race for their chunks") {
  constexpr std::size_t window = 40;
  Rig rig{shm(3)};
  const std::vector<std::byte> payload = pattern(2, 2'200'000);
  const auto size_of = [&](std::size_t copy) {
    return copy % 20 == 0 ? payload.size() : 25'000 + copy * 999;
  };

  for (int round = 0; round < 20; ++round) {
    std::array<base::Completion, window> released;
    for (std::size_t copy = 0; copy < window; ++copy) {
      REQUIRE(try_send_rts(rig, Buffer::on_host(payload).slice(0, size_of(copy)), released[copy]));
    }
    std::future<void> sending = std::async(std::launch::async, [&] {
      poll_alone_until(rig.sender(), [&] { return released.back().done(); });
    });
    Process& receiver = rig.receiver();
    poll_alone_until(receiver, [&] { return receiver.received.size() == window; });

    std::array<std::vector<std::byte>, window> destinations;
    std::deque<PendingGet> pending_gets;
    for (std::size_t copy = 0; copy < window; ++copy) {
      destinations[copy].resize(size_of(copy));
      pending_gets.emplace_back(receiver, *receiver.received[copy].remote_payload,
                                Buffer::on_host(destinations[copy]));
    }
    for (std::size_t copy = 0; copy < window; ++copy) {
      poll_alone_until(receiver, [&] { return pending_gets[copy].done(); });
      CHECK(pending_gets[copy].succeeded());
      CHECK(mismatch(destinations[copy], base::Bytes{payload}.first(size_of(copy))) == "");
      receiver.received[copy].remote_payload.reset();
    }
    receiver.received.clear();
    sending.get();
  }
}

}  // namespace

std::vector<Variant> variants() {
  return {shm(3), shm(500), shm(3, false)};
}

}  // namespace weft::test
