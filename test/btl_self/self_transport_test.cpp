#include "btl_self/self_transport.hpp"

#include "btl/rig.hpp"
#include "support/catch.hpp"

namespace weft::test {

std::vector<Variant> variants() {
  const auto open = [](Process& process) {
    return std::make_unique<btl_self::SelfTransport>(process.self(), process.dispatcher);
  };
  return {{.name = "self", .open = open, .nodes = {0}}};
}

namespace {

TEST_CASE("progress delivers a packet and its reply, and no handler can hold it up for longer") {
  Rig rig{variants().front()};
  Process& process = rig.sender();
  const auto send = [&] { process.transport->send(process.self(), {first_kind, {}}); };
  process.dispatcher.on(first_kind, [&](const btl::Packet& /*packet*/) { send(); });
  send();

  CHECK(process.transport->progress() == 2);
}

}  // namespace
}  // namespace weft::test
