#include <array>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/cluster.hpp"
#include "support/memory.hpp"

namespace weft::pml {
namespace {

// Flips one random bit of the first payload that reaches a rank, whether inline or remote.
class NoisyWire {
 public:
  NoisyWire(btl::Dispatcher& dispatcher, unsigned seed) : random_{seed} {
    dispatcher.set_tap([this](btl::PacketKind /*kind*/, btl::Packet& packet, const auto& handle) {
      std::vector<std::byte> payload{packet.payload.begin(), packet.payload.end()};
      damage(payload);
      packet.payload = payload;
      if (packet.remote_payload) {
        packet.remote_payload =
            std::make_unique<NoisyPayload>(*this, std::move(packet.remote_payload));
      }
      handle(packet);
    });
  }

  bool armed = false;

 private:
  class NoisyPayload final : public btl::RemotePayload {
   public:
    NoisyPayload(NoisyWire& wire, std::unique_ptr<btl::RemotePayload> remote_payload)
        : wire_{wire}, remote_payload_{std::move(remote_payload)} {}

    base::Task<bool> get(datatype::Buffer destination) override {
      const bool copied = co_await remote_payload_->get(destination);
      if (copied) {
        wire_.damage(destination.span());
      }
      co_return copied;
    }

   private:
    NoisyWire& wire_;
    std::unique_ptr<btl::RemotePayload> remote_payload_;
  };

  void damage(base::MutableBytes bytes) {
    if (!bytes.empty() && std::exchange(armed, false)) {
      bytes[random_() % bytes.size()] ^= std::byte{1} << random_() % 8;
    }
  }

  std::mt19937 random_;
};

// Returns the receive's error, or else how its data differs from what was sent.
std::string outcome_of_message(test::Cluster& cluster, test::MemoryKind kind, std::size_t bytes,
                               SendMode mode) {
  std::array<test::Memory, 2> memories{{{kind, bytes}, {kind, bytes}}};
  memories[0].fill(bytes);
  Send send;
  Receive receive;
  cluster.run([&](test::ClusterRank& self) -> base::Task<> {
    std::byte* address = memories[self.rank()].data();
    const datatype::Buffer buffer{address, bytes, self.gpu_contexts().context_of(address)};
    if (self.rank() == 0) {
      self.world().start_send(send, buffer, 1, Tag{5}, mode);
      co_await send;
    } else {
      self.world().start_receive(receive, buffer, 0, Tag{5});
      co_await receive.settled();
    }
  });
  return receive.error() != nullptr ? receive.error()->what() : memories[1].mismatch(bytes);
}

TEST_CASE("under WEFT_CHECK one flipped bit fails its receive, and no other") {
  constexpr std::array<std::size_t, 6> sizes{1, 13, 4096, 20'001, 300'000, 1'100'003};
  for (unsigned seed = 1; seed <= 4; ++seed) {
    test::ClusterOptions options{.seed = seed};
    options.settings.check = true;
    test::Cluster cluster{options};
    NoisyWire wire{cluster[1].dispatcher(), seed};
    const SendMode mode = seed % 2 == 0 ? SendMode::standard : SendMode::synchronous;
    for (const test::MemoryKind kind : test::host_and_device()) {
      for (const std::size_t bytes : sizes) {
        CAPTURE(seed, kind, bytes);
        wire.armed = true;
        CHECK(outcome_of_message(cluster, kind, bytes, mode)
                  .starts_with(base::format(
                      "WEFT_CHECK: the message of {} bytes from rank 0 (tag 5)", bytes)));
        CHECK(outcome_of_message(cluster, kind, bytes, mode) == "");
      }
    }
  }
}

}  // namespace
}  // namespace weft::pml
