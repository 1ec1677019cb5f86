// What btl/transport.hpp promises, asked of every variant of every transport.
#include <poll.h>

#include <algorithm>
#include <deque>
#include <random>

#include "btl/rig.hpp"
#include "support/catch.hpp"
#include "support/pattern.hpp"

namespace weft::test {
namespace {

using datatype::Buffer;

std::vector<Variant> rendezvous_variants() {
  std::vector<Variant> with_rendezvous = variants();
  std::erase_if(with_rendezvous, [](const Variant& variant) { return !variant.has_rendezvous; });
  return with_rendezvous;
}

struct Sent {
  btl::PacketKind kind;
  std::vector<std::byte> header;
  std::vector<std::byte> payload;
  bool is_rendezvous = false;
  base::Completion released;
};

// Mostly small, since the edges between ways of sending lie there.
std::size_t random_size(std::mt19937_64& random, std::size_t limit) {
  return random() % 8 == 0 ? limit - random() % 2 * (random() % limit) : random() % 65;
}

// Sends one random packet by a random call, and records it if it was accepted.
void send_something(Process& from, btl::Peer to, std::mt19937_64& random, std::deque<Sent>& log) {
  btl::Transport& transport = *from.transport;
  const auto call = random() % 8;
  Sent& sent = log.emplace_back();
  sent.kind = random() % 2 == 0 ? first_kind : second_kind;
  sent.header = pattern(random(), random_size(random, call == 0 ? 64 : btl::max_header_bytes));
  const btl::Header header{sent.kind, sent.header};

  bool accepted = true;
  if (call == 0) {
    sent.is_rendezvous = true;
    sent.payload = pattern(random(), 1 + random() % 1000);
    accepted = transport.send_rts(to, header, Buffer::on_host(sent.payload),
                                  btl::AllowedMemory::any_memory, sent.released);
  } else if (call <= 2) {
    transport.send(to, header);
  } else {
    sent.payload = pattern(random(), random_size(random, transport.max_payload_bytes()));
    accepted = transport.try_send(to, header, sent.payload);
  }
  if (!accepted) {
    log.pop_back();
  }
}

TEST_CASE("packets from each sender arrive whole and in order, whichever call sent them") {
  const Variant variant = GENERATE(from_range(variants()));
  INFO(variant.name);
  std::vector<std::deque<Sent>> logs(std::max<std::size_t>(variant.nodes.size() - 1, 1));
  Rig rig{variant};
  std::mt19937_64 random{7};
  REQUIRE(rig.sender().transport->max_payload_bytes() >= 8 * base::kibibyte);

  for (int step = 0; step < 6000; ++step) {
    const std::size_t sender = random() % logs.size();
    send_something(*rig.processes[sender], rig.receiver().self(), random, logs[sender]);

    // Long periods without a reader fill the queues.
    if (step / 1500 % 2 == 1) {
      rig.processes[random() % rig.processes.size()]->poll();
    }
  }
  std::size_t total = 0;
  for (const auto& log : logs) {
    total += log.size();
  }
  rig.poll_until([&] { return rig.receiver().received.size() >= total; });
  REQUIRE(rig.receiver().received.size() == total);

  std::vector<std::size_t> next(logs.size());
  for (Received& packet : rig.receiver().received) {
    const std::size_t sender = index_of(packet.source);
    const Sent& sent = logs.at(sender).at(next.at(sender)++);
    REQUIRE((packet.remote_payload != nullptr) == sent.is_rendezvous);
    if (sent.is_rendezvous) {
      packet.payload.resize(sent.payload.size());
      REQUIRE(rig.get(*packet.remote_payload, Buffer::on_host(packet.payload)));
      packet.remote_payload.reset();
      rig.poll_until([&] { return sent.released.done(); });
    }
    REQUIRE(packet.kind == sent.kind);
    REQUIRE(mismatch(packet.header, sent.header) == "");
    REQUIRE(mismatch(packet.payload, sent.payload) == "");
  }
}

TEST_CASE("try_send holds a bounded amount for a receiver that does not read") {
  const Variant variant = GENERATE(from_range(variants()));
  INFO(variant.name);
  Rig rig{variant};
  btl::Transport& transport = *rig.sender().transport;
  const std::vector<std::byte> payload(transport.max_payload_bytes());
  const auto try_send = [&] {
    return transport.try_send(rig.receiver().self(), {first_kind, {}}, payload);
  };

  std::size_t accepted = 0;
  while (try_send()) {
    REQUIRE(++accepted * payload.size() <= 32 * base::mebibyte);
  }
  transport.send(rig.receiver().self(), {second_kind, {}});
  rig.poll_until([&] { return rig.receiver().received.size() > accepted; });
  CHECK(rig.receiver().received.back().kind == second_kind);
  rig.poll_until(try_send);
  rig.poll_until([&] { return rig.receiver().received.size() == accepted + 2; });
}

TEST_CASE("a remote payload of any size is copied exactly, and then released") {
  const Variant variant = GENERATE(from_range(rendezvous_variants()));
  Rig rig{variant};
  for (const std::size_t bytes : {1, 4097, 24'576, 100'001, 1'048'577, 5'000'003}) {
    INFO(variant.name << ", " << bytes << " bytes");
    const std::vector<std::byte> payload = pattern(bytes, bytes);
    base::Completion released;
    std::unique_ptr<btl::RemotePayload> remote_payload =
        rig.send_rts(Buffer::on_host(payload), released);
    CHECK(!released.done());

    std::vector<std::byte> guarded(bytes + 2);
    const base::Bytes destination = base::Bytes{guarded}.subspan(1, bytes);
    REQUIRE(rig.get(*remote_payload, Buffer::on_host(destination)));
    CHECK(mismatch(destination, payload) == "");
    CHECK((guarded.front() == std::byte{0} && guarded.back() == std::byte{0}));

    remote_payload.reset();
    rig.poll_until([&] { return released.done(); });
    CHECK(released.error() == nullptr);
  }
}

TEST_CASE("a get into a shorter buffer takes the front or nothing, and never more") {
  const Variant variant = GENERATE(from_range(rendezvous_variants()));
  INFO(variant.name);
  Rig rig{variant};
  const std::vector<std::byte> payload = pattern(3, 200'000);
  base::Completion released;
  std::unique_ptr<btl::RemotePayload> remote_payload =
      rig.send_rts(Buffer::on_host(payload), released);

  std::vector<std::byte> memory(payload.size());
  const bool copied = rig.get(*remote_payload, Buffer::on_host(base::Bytes{memory}.first(70'000)));
  std::vector<std::byte> expected = pattern(3, copied ? 70'000 : 0);
  expected.resize(memory.size());
  CHECK(mismatch(memory, expected) == "");

  remote_payload.reset();
  rig.poll_until([&] { return released.done(); });
  CHECK(released.error() == nullptr);
}

TEST_CASE("dropping a remote payload without a get releases its sender") {
  const Variant variant = GENERATE(from_range(rendezvous_variants()));
  INFO(variant.name);
  Rig rig{variant};
  const std::vector<std::byte> payload(100'000);
  base::Completion released;
  rig.send_rts(Buffer::on_host(payload), released).reset();

  rig.poll_until([&] { return released.done(); });
  CHECK(released.error() == nullptr);
  rig.poll_until([&] { return !rig.sender().scheduler.busy(); });
}

TEST_CASE("a handler may send") {
  const Variant variant = GENERATE(from_range(variants()));
  INFO(variant.name);
  Rig rig{variant};
  rig.receiver().dispatcher.on(second_kind, [&](const btl::Packet& packet) {
    rig.receiver().transport->send(packet.source, {first_kind, packet.header});
  });
  const std::vector<std::byte> header = pattern(5, 24);
  rig.sender().transport->send(rig.receiver().self(), {second_kind, header});

  rig.poll_until([&] { return !rig.sender().received.empty(); });
  CHECK(rig.sender().received.front().source == rig.receiver().self());
  CHECK(mismatch(rig.sender().received.front().header, header) == "");
}

TEST_CASE("a packet wakes a receiver that has armed its doorbell") {
  const Variant variant = GENERATE(from_range(variants()));
  INFO(variant.name);
  Rig rig{variant};
  Process& receiver = rig.receiver();
  rig.sender().transport->send(receiver.self(), {first_kind, {}});
  rig.poll_until([&] { return receiver.received.size() == 1 && !rig.sender().scheduler.busy(); });

  for (std::size_t packets = 2; packets < 5; ++packets) {
    pollfd doorbell{.events = POLLIN};
    rig.poll_until([&] {
      const std::optional<int> armed = receiver.transport->arm_doorbell();
      doorbell.fd = armed.value_or(-1);
      return armed && poll(&doorbell, 1, 0) == 0;
    });
    rig.sender().transport->send(receiver.self(), {first_kind, {}});
    if (&receiver != &rig.sender()) {
      repeat_until([&] { return poll(&doorbell, 1, 0) == 1; }, [&] { rig.sender().poll(); });
    }

    // Arming again must not let the receiver sleep on the packet that is waiting.
    const std::optional<int> armed_again = receiver.transport->arm_doorbell();
    CHECK((!armed_again || poll(&doorbell, 1, 0) == 1));
    rig.poll_until([&] { return receiver.received.size() == packets; });
  }
}

}  // namespace
}  // namespace weft::test
