// The batches that an origin sends, read by a target that only records them.
#include "mpi/rma/message_path.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/cluster.hpp"

namespace weft::rma {
namespace {

using Data = std::vector<std::byte>;
using Opcodes = std::vector<Opcode>;

struct Received {
  std::vector<Opcodes> batches;
  std::vector<Data> data;  // Of each put.
  int separate_payloads = 0;
};

// Ends with the first confirmation, which it answers with `reply`.
base::Task<> record_batches(pml::Context& context, Received& received, Buffer reply) {
  co_await context.receive({}, 0, open_tag);
  Data batch(batch_bytes);
  const Buffer room = Buffer::on_host(batch);
  while (received.batches.empty() || received.batches.back().back() != Opcode::confirm) {
    const pml::Status status = co_await context.receive(room, 0, batch_tag);
    Opcodes& opcodes = received.batches.emplace_back();
    for (base::Bytes unread{batch.data(), status.bytes}; !unread.empty();) {
      const auto command = base::read_as<Command>(unread);
      unread = unread.subspan(sizeof command);
      opcodes.push_back(command.opcode);
      if (command.opcode == Opcode::put && command.data_is_inline) {
        received.data.emplace_back(unread.begin(), unread.begin() + command.bytes);
        unread = unread.subspan(command.bytes);
      } else if (command.opcode == Opcode::put) {
        const Buffer payload = Buffer::on_host(received.data.emplace_back(command.bytes));
        co_await context.receive(payload, 0, payload_tag);
        ++received.separate_payloads;
      }
    }
  }
  co_await context.send(reply, 0, reply_tag);
}

struct PathFixture {
  // The commands are issued with no progress between them.
  void issue(const std::function<void()>& commands, const Buffer& reply = {}) {
    cluster.run([&](test::ClusterRank& self) -> base::Task<> {
      if (self.rank() == 0) {
        commands();
        co_await base::until([&] { return path.is_idle(); });
      } else {
        co_await record_batches(self.world(), received, reply);
      }
    });
  }

  // The target's buffer is only described, so the origin's serves.
  void put(const Data& data, Request request = nullptr) {
    path.put(Buffer::on_host(data), Buffer::on_host(data), request);
  }

  test::Cluster cluster{{.ranks = 2, .seed = GENERATE(range<std::uint64_t>(1, 9))}};
  MessagePath path{cluster[0].world(), 1};
  Received received;
};

TEST_CASE_METHOD(PathFixture, "a lock, small puts and an unlock are one batch") {
  const std::vector<Data> sent{Data(8, std::byte{1}), Data(3, std::byte{2})};
  base::Completion request;
  issue([&] {
    path.lock(LockKind::exclusive);
    put(sent[0]);
    put(sent[1], &request);
    CHECK(request.done());
    path.unlock();
    CHECK(!path.is_idle());
  });
  const Opcodes expected{Opcode::lock, Opcode::put, Opcode::put, Opcode::unlock, Opcode::confirm};
  CHECK(received.batches == std::vector<Opcodes>{expected});
  CHECK(received.data == sent);
  CHECK(!path.pending_operations().has_failure());
}

TEST_CASE_METHOD(PathFixture, "puts keep their order across full batches and separate payloads") {
  std::vector<Data> sent;
  sent.reserve(40);
  for (int index = 0; index < 40; ++index) {
    sent.emplace_back(inline_data_bytes + (index % 4 == 0 ? 1 : 0), static_cast<std::byte>(index));
  }
  issue([&] {
    for (const Data& data : sent) {
      put(data);
    }
    path.ask_for_confirmation();
  });
  CHECK(received.batches.size() >= 30 * inline_data_bytes / batch_bytes);
  CHECK(received.separate_payloads == 10);
  CHECK(std::ranges::equal(received.data, sent));
}

TEST_CASE_METHOD(PathFixture, "an error in a confirmation is the origin's failure") {
  const ErrorReply reply{MPI_ERR_RMA_RANGE, {"out of range"}};
  const Data data(8);
  issue(
      [&] {
        put(data);
        path.ask_for_confirmation();
      },
      Buffer::on_host(base::bytes_of(reply)));
  const base::FirstError failure = path.pending_operations().take_failure();
  REQUIRE(failure.error() != nullptr);
  CHECK(failure.error()->code() == MPI_ERR_RMA_RANGE);
  CHECK(std::string{failure.error()->what()} == "at rank 1: out of range");
}

TEST_CASE("a layout that is used twice is described once, and is rebuilt as one") {
  using datatype::Layout;
  using Blocks = std::vector<datatype::StridedBlock>;
  const auto inner = std::make_shared<const Layout>(
      Blocks{{.displacement = 2, .stride = 7, .count = 3, .unit_bytes = 4}});
  const Layout outer{
      Blocks{{.displacement = 0, .stride = 50, .count = 2, .unit_bytes = 12, .inner = inner},
             {.displacement = 900, .stride = -60, .count = 5, .unit_bytes = 12, .inner = inner}}};

  const std::shared_ptr<const Layout> rebuilt = rebuild(describe(outer));
  const auto blocks = rebuilt->blocks();
  REQUIRE(blocks.size() == 2);
  CHECK(blocks[1].displacement_of(4) == 660);
  CHECK(blocks[1].start == 24);
  CHECK(blocks[1].bytes() == 60);
  REQUIRE(blocks[0].inner != nullptr);
  CHECK(blocks[0].inner == blocks[1].inner);
  CHECK(blocks[0].inner->blocks()[0].displacement_of(2) == 16);
}

}  // namespace
}  // namespace weft::rma
