#include "mpi/comm/group.hpp"

#include <algorithm>
#include <climits>
#include <numeric>
#include <random>
#include <vector>

#include "runtime/address_list.hpp"
#include "support/catch.hpp"
#include "support/error_of.hpp"

namespace weft::mpi {
namespace {

using Ranks = std::vector<int>;
using Ranges = std::vector<RankRange>;
using test::error_of;

constexpr int own_number = 3;

Group group_of(const std::vector<int>& numbers) {
  std::vector<boot::Peer> peers;
  peers.reserve(numbers.size());
  for (const int number : numbers) {
    peers.push_back(static_cast<boot::Peer>(number));
  }
  return {peers, boot::Peer{own_number}};
}

std::vector<int> numbers_in(const Group& group) {
  std::vector<int> numbers;
  for (const boot::Peer peer : group.members()) {
    numbers.push_back(static_cast<int>(peer));
  }
  return numbers;
}

std::vector<int> count_to(int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::vector<int> random_numbers(std::mt19937& random) {
  std::vector<int> numbers = count_to(8);
  std::shuffle(numbers.begin(), numbers.end(), random);
  numbers.resize(random() % 9);
  return numbers;
}

int position_in(const std::vector<int>& numbers, int number) {
  const auto found = std::find(numbers.begin(), numbers.end(), number);
  return found == numbers.end() ? MPI_UNDEFINED : static_cast<int>(found - numbers.begin());
}

std::vector<int> filter(std::vector<int> numbers, const std::vector<int>& other, bool shared) {
  std::erase_if(
      numbers, [&](int number) { return (position_in(other, number) != MPI_UNDEFINED) != shared; });
  return numbers;
}

void check_is(const Group& group, const std::vector<int>& numbers) {
  CHECK(numbers_in(group) == numbers);
  CHECK(group.rank() == position_in(numbers, own_number));
}

// Numbers its peers in the order in which it hears of them, as each process does for other jobs.
class KnownProcesses final : public boot::PeerTable {
 public:
  explicit KnownProcesses(std::vector<boot::ProcessName> names) : names_{std::move(names)} {}

  boot::ProcessName name_of(boot::Peer peer) const override { return names_.at(index_of(peer)); }

  boot::Peer peer_named(const boot::ProcessName& name) override {
    const auto index = std::find(names_.begin(), names_.end(), name) - names_.begin();
    if (index == std::ssize(names_)) {
      names_.push_back(name);
    }
    return static_cast<boot::Peer>(index);
  }

  boot::Peer self() const override { return {}; }
  int job_size() const override { return 1; }
  bool shares_memory_with(boot::Peer /*peer*/) override { return true; }
  int node_of(boot::Peer /*peer*/) override { return 0; }
  void modex_put(std::string_view /*key*/, base::Bytes /*modex_entry*/) override {}

  std::optional<std::vector<std::byte>> modex_get(boot::Peer /*peer*/,
                                                  std::string_view /*key*/) override {
    return std::nullopt;
  }

 private:
  std::vector<boot::ProcessName> names_;
};

TEST_CASE("set operations on random groups keep the order that the standard gives") {
  std::mt19937 random{1};
  for (int round = 0; round < 300; ++round) {
    const std::vector<int> left = random_numbers(random);
    const std::vector<int> right = random_numbers(random);
    CAPTURE(left, right);

    std::vector<int> both = left;
    Ranks translated;
    for (const int number : filter(right, left, false)) {
      both.push_back(number);
    }
    for (const int number : left) {
      translated.push_back(position_in(right, number));
    }
    check_is(group_of(left).union_with(group_of(right)), both);
    check_is(group_of(left).intersection_with(group_of(right)), filter(left, right, true));
    check_is(group_of(left).without(group_of(right)), filter(left, right, false));
    CHECK(group_of(left).ranks_in(group_of(right)) == translated);
  }
}

TEST_CASE("the default group is empty and is the identity of union") {
  check_is(Group{}.union_with(group_of({5, 3})), {5, 3});
  check_is(group_of({5, 3}).union_with(Group{}), {5, 3});
  check_is(Group{}.include(Ranks{}), {});
  CHECK(Group{}.compare(group_of({})) == MPI_IDENT);
}

TEST_CASE("groups compare by members and by order") {
  CHECK(group_of({1, 2, 3}).compare(group_of({1, 2, 3})) == MPI_IDENT);
  CHECK(group_of({1, 2, 3}).compare(group_of({3, 1, 2})) == MPI_SIMILAR);
  CHECK(group_of({1, 2, 3}).compare(group_of({1, 2, 4})) == MPI_UNEQUAL);
  CHECK(group_of({1, 2}).compare(group_of({1, 2, 3})) == MPI_UNEQUAL);
}

TEST_CASE("ranks and ranges choose members") {
  const Group group = group_of({9, 8, 7, 6, 5, 4, 3, 2});
  check_is(group.include(Ranks{6, 0}), {3, 9});
  check_is(group.exclude(Ranks{6, 0, 1}), {7, 6, 5, 4, 2});
  check_is(group.include(Ranges{{7, 0, -3}, {0, 0, 5}}), {2, 5, 8, 9});
  check_is(group.exclude(Ranges{{1, 8, 2}}), {9, 7, 5, 3});
  check_is(group.include(Ranges{{2, INT_MAX, INT_MAX}}), {7});
  CHECK(group.translate(Ranks{MPI_PROC_NULL, 6, 0}, group_of({3})) ==
        Ranks{MPI_PROC_NULL, 0, MPI_UNDEFINED});
}

TEST_CASE("bad ranks and ranges are refused") {
  const Group group = group_of(count_to(4));
  CHECK(error_of([&] { group.include(Ranks{4}); }) == MPI_ERR_RANK);
  CHECK(error_of([&] { group.exclude(Ranks{-1}); }) == MPI_ERR_RANK);
  CHECK(error_of([&] { group.include(Ranks{1, 1}); }) == MPI_ERR_RANK);
  CHECK(error_of([&] { group.translate(Ranks{4}, group); }) == MPI_ERR_RANK);
  CHECK(error_of([&] { group.include(Ranges{{0, 3, 0}}); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { group.include(Ranges{{3, 0, 1}}); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { group.include(Ranges{{0, INT_MAX, 1}}); }) == MPI_ERR_RANK);
  CHECK(error_of([&] { group.include(Ranges{{INT_MAX, INT_MIN, -1}}); }) == MPI_ERR_RANK);
  CHECK(error_of([&] { group.exclude(Ranges{{0, 3, 1}, {2, 2, 1}, {0, 0, 1}}); }) == MPI_ERR_RANK);
}

// Any step that was quadratic would run into the test's time-out.
TEST_CASE("groups of 200,000 are combined, and translated one rank at a time") {
  constexpr int size = 200'000;
  const Group all = group_of(count_to(size));
  const Group odd = all.include(Ranges{{size - 1, 0, -2}});
  CHECK(odd.union_with(all).compare(all) == MPI_SIMILAR);
  int wrong = 0;
  for (int rank = 0; rank < odd.size(); ++rank) {
    wrong += odd.translate(Ranks{rank}, all).front() == size - 1 - 2 * rank ? 0 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE(
    "a packed address list names the same processes to a reader who numbers them differently") {
  const KnownProcesses writer{{{"first", 0}, {"first", 1}, {"", 7}, {"first", 2}}};
  KnownProcesses reader{{{"", 7}}};
  const std::vector<pml::ContextId> context_ids{pml::ContextId{5}, pml::ContextId{6},
                                                pml::ContextId{7}, pml::ContextId{8}};
  const runtime::AddressList sent =
      runtime::address_list_of(group_of(count_to(4)).members(), context_ids);
  const std::vector<std::byte> packed = runtime::pack_address_list(sent, writer);

  const runtime::AddressList received = runtime::unpack_address_list(packed, reader);
  REQUIRE(received.size() == sent.size());
  for (std::size_t index = 0; index < sent.size(); ++index) {
    CHECK(reader.name_of(received[index].peer) == writer.name_of(sent[index].peer));
    CHECK(received[index].context_id == sent[index].context_id);
  }
  CHECK(received[2].peer == boot::Peer{0});

  // Cut anywhere, it is refused or is a shorter list.
  for (std::size_t length = 0; length < packed.size(); ++length) {
    runtime::AddressList part;
    const int error = error_of([&] {
      part = runtime::unpack_address_list({packed.data(), length}, reader);
    });
    CHECK((error == MPI_ERR_INTERN || part.size() < sent.size()));
  }
}

}  // namespace
}  // namespace weft::mpi
