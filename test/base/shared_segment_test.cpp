#include "base/os/shared_segment.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/os/local_socket.hpp"
#include "support/catch.hpp"
#include "support/resource_limit.hpp"

namespace weft::base {
namespace {

TEST_CASE("another process attaches a segment while its owner is blocked") {
  DescriptorServer server;
  const SharedSegment segment{server, page_bytes()};
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    attach_segment(segment.key()).bytes()[7] = std::byte{42};
    _exit(0);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  CHECK(segment.map(0, page_bytes()).bytes()[7] == std::byte{42});
}

TEST_CASE("parts of a segment are mapped from one fetch, and outlive the segment") {
  const std::size_t page = page_bytes();
  Mapping last_page;
  {
    DescriptorServer server;
    const SharedSegment segment{server, 3 * page};
    segment.map(0, 3 * page).bytes()[2 * page] = std::byte{9};

    const PeerSegment peer{segment.key()};
    CHECK(peer.map(0, page).bytes()[0] == std::byte{0});
    CHECK_THROWS_AS(peer.map(2 * page, page + 1), Error);
    last_page = peer.map(2 * page, page);
  }
  CHECK(last_page.bytes()[0] == std::byte{9});
}

TEST_CASE("a segment over the file size limit is one range of memory for its owner and a peer") {
  const std::size_t page = page_bytes();
  DescriptorServer server;
  std::optional<SharedSegment> segment;
  {
    const test::ResourceLimit limit{RLIMIT_FSIZE, 3 * page + 100};
    segment.emplace(server, 10 * page + 1);
    segment->reserve(0, 10 * page + 1);
  }
  const Mapping own = segment->map(0, 10 * page + 1);
  for (std::size_t index = 0; index <= 10; ++index) {
    own.bytes()[index * page] = static_cast<std::byte>(index + 1);
  }

  const PeerSegment peer{segment->key()};
  for (std::size_t first = 0; first <= 10; ++first) {
    peer.reserve(first * page, (10 - first) * page + 1);
    const Mapping rest = peer.map(first * page, (10 - first) * page + 1);
    for (std::size_t index = first; index <= 10; ++index) {
      CHECK(rest.bytes()[(index - first) * page] == static_cast<std::byte>(index + 1));
    }
  }
  CHECK_THROWS_AS(peer.map(10 * page, 2), Error);
}

TEST_CASE("a file size limit that leaves no room for a segment is named") {
  DescriptorServer server;
  std::string cause;
  try {
    const test::ResourceLimit limit{RLIMIT_FSIZE, 100};
    const SharedSegment segment{server, page_bytes()};
  } catch (const Error& error) {
    cause = error.what();
  }
  CHECK(cause.ends_with("raise ulimit -f"));
}

TEST_CASE("a descriptor goes only to those who know its secret, and only while it is shared") {
  std::optional<DescriptorServer> server{std::in_place};
  std::optional<SharedSegment> segment{std::in_place, *server, page_bytes()};
  const DescriptorKey key = segment->key().descriptor;

  CHECK(fcntl(fetch_descriptor(key).number(), F_GETFD) == FD_CLOEXEC);
  CHECK_THROWS_AS(fetch_descriptor({.server = key.server, .secret = key.secret + 1}), Error);
  segment.reset();
  CHECK_THROWS_AS(fetch_descriptor(key), Error);
  server.reset();
  CHECK_FALSE(try_to_fetch_descriptor(key).is_open());
}

TEST_CASE("a client that connects and says nothing blocks no other") {
  DescriptorServer server;
  const SharedSegment segment{server, page_bytes()};
  const Descriptor silent = open_local_socket(SOCK_SEQPACKET);
  const SocketAddress address{segment.key().descriptor.server};
  REQUIRE(connect(silent.number(), address.data(), address.size()) == 0);

  CHECK(attach_segment(segment.key()).size() == page_bytes());
}

}  // namespace
}  // namespace weft::base
