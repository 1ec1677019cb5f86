// What a process reads from untrusted peers: port names, spawn requests and socket messages.
#include <sys/socket.h>

#include <algorithm>
#include <random>
#include <string>
#include <utility>

#include "base/os/message_socket.hpp"
#include "base/pmix/spawn_request.hpp"
#include "boot/dpm/port_name.hpp"
#include "support/catch.hpp"
#include "support/error_of.hpp"

namespace weft::test {
namespace {

using boot::PortName;

template <class Sequence>
Sequence damaged(Sequence sequence, std::mt19937_64& random) {
  for (auto changes = 1 + random() % 3; changes > 0 && !sequence.empty(); --changes) {
    const std::size_t at = random() % sequence.size();
    if (random() % 4 == 0) {
      sequence.resize(at);
    } else {
      sequence[at] = static_cast<typename Sequence::value_type>(random());
    }
  }
  return sequence;
}

PortName any_port_name(std::mt19937_64& random, std::size_t addresses) {
  PortName name{{random(), random()}, {random(), random()}, static_cast<std::uint16_t>(random())};
  while (name.addresses.size() < addresses) {
    name.addresses.push_back(static_cast<in_addr_t>(random()));
  }
  return name;
}

TEST_CASE("a port name fits MPI's limit and reads back, also from a line of a file") {
  std::mt19937_64 random{1};
  for (std::size_t addresses = 0; addresses <= PortName::most_addresses; ++addresses) {
    const PortName name = any_port_name(random, addresses);
    CHECK(name.text().size() < MPI_MAX_PORT_NAME);
    CHECK(PortName::parse(name.text() + "\n") == name);
  }
}

TEST_CASE("a damaged port name is refused, or is a name") {
  std::mt19937_64 random{2};
  int refusals = 0;
  for (int round = 0; round < 3000; ++round) {
    const std::string text = damaged(any_port_name(random, random() % 3).text(), random);
    PortName name;
    if (const int code = error_of([&] { name = PortName::parse(text); }); code != MPI_SUCCESS) {
      REQUIRE(code == MPI_ERR_PORT);
      ++refusals;
    } else {
      REQUIRE(PortName::parse(name.text()) == name);
    }
  }
  CHECK(refusals > 2000);
}

TEST_CASE("a damaged request to spawn is refused, or is read to its last byte") {
  const base::SpawnRequest request{
      .programs = {{{"/bin/a", "", "two words"}, 3, "/", "n1:2", "", {"A=1"}}, {{"b"}, 1}},
      .variables = {"B=", "C=\n"}};
  CHECK(base::SpawnRequest::unpack(request.pack()).programs[0].command ==
        request.programs[0].command);
  std::mt19937_64 random{3};
  for (int round = 0; round < 3000; ++round) {
    const base::Packed packed = damaged(request.pack(), random);
    base::Packed again;
    if (error_of([&] { again = base::SpawnRequest::unpack(packed).pack(); }) == MPI_SUCCESS) {
      REQUIRE(again == packed);
    }
  }
}

TEST_CASE("a message socket carries more than its buffer holds, and stops at a message's end") {
  auto [one_end, other_end] = base::make_socket_pair();
  base::MessageSocket one{std::move(one_end)};
  base::MessageSocket other{std::move(other_end)};
  base::Packed message(base::mebibyte);
  std::ranges::generate(message,
                        [random = std::mt19937{4}]() mutable { return std::byte(random()); });
  one.post(message);
  CHECK((other.receive([&] { one.try_flush(); }) == message));

  one.post({});
  REQUIRE(send(one.socket(), "x", 1, 0) == 1);
  CHECK(other.try_receive() == base::Packed{});
  char letter = 0;
  CHECK(recv(other.socket(), &letter, 1, MSG_DONTWAIT) == 1);

  one.post(base::bytes_of_text("too long"));
  CHECK(error_of([&] { other.try_receive(7); }) == MPI_ERR_OTHER);
}

}  // namespace
}  // namespace weft::test
