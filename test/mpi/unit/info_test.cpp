#include "mpi/object/info.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <vector>

#include "mpi/comm/hints.hpp"
#include "mpi/object/environment_info.hpp"
#include "support/catch.hpp"

namespace weft::mpi {
namespace {

std::string value_of(const Info& info, std::string_view key) {
  return std::string{info.find(key).value_or("(none)")};
}

TEST_CASE("keys are numbered in the order of their setting, through any deletions") {
  std::mt19937 random{3};
  Info info;
  std::vector<std::string> expected;
  for (int round = 0; round < 2000; ++round) {
    const std::string key = std::to_string(random() % 40);
    if (std::erase(expected, key) != 0) {
      info.erase(key);
    } else {
      expected.push_back(key);
      info.set(key, key);
    }
    std::vector<std::string> numbered;
    for (std::size_t number = 0; number < info.size(); ++number) {
      numbered.push_back(info.entry(number).key);
    }
    REQUIRE(numbered == expected);
    REQUIRE(std::ranges::equal(info.entries(), expected, {}, &Info::Entry::value));
  }
}

TEST_CASE("requested memory kinds come back first and as they were spelt") {
  CHECK(supported_memory_kinds(false) == "mpi,system");
  CHECK(supported_memory_kinds(true) == "mpi,system,cuda");
  CHECK(supported_memory_kinds(true, "cuda:device, rocm,system") == "cuda:device,system,mpi,cuda");
  CHECK(supported_memory_kinds(false, "cuda:device,mpi:nonsense") == "mpi,system");
}

TEST_CASE("any request for memory kinds gets an answer that is supported as it stands") {
  constexpr std::array pieces{",", ",", ":", " ", "cuda", "mpi", "system", "device", "x", "\xff"};
  std::mt19937 random{2};
  for (int round = 0; round < 2000; ++round) {
    std::string request;
    for (auto left = random() % 8; left > 0; --left) {
      request += pieces.at(random() % pieces.size());
    }
    const std::string answer = supported_memory_kinds(true, request);
    REQUIRE(supported_memory_kinds(true, answer) == answer);
    REQUIRE(supported_memory_kinds(false, request).find("cuda") == std::string::npos);
  }
}

TEST_CASE("hints keep what is understood, and earlier values that are not mentioned") {
  Hints hints;
  Info first;
  first.set("mpi_assert_no_any_tag", "true");
  first.set("mpi_assert_memory_alloc_kinds", "mpi:alloc_mem");
  hints.update(first, "mpi,system");

  Info second;
  second.set("mpi_assert_exact_length", "perhaps");
  second.set("mpi_assert_memory_alloc_kinds", "system,cuda");
  second.set("mpi_memory_alloc_kinds", "cuda");
  second.set("colour", "red");
  hints.update(second, "mpi,system");

  const Info report = hints.report("mpi,system");
  CHECK(value_of(report, "mpi_assert_no_any_tag") == "true");
  CHECK(value_of(report, "mpi_assert_exact_length") == "false");
  CHECK(value_of(report, "mpi_assert_memory_alloc_kinds") == "mpi:alloc_mem");
  CHECK(value_of(report, "mpi_memory_alloc_kinds") == "mpi,system");
  CHECK(value_of(report, "colour") == "(none)");
}

TEST_CASE("a command line of any length can be described") {
  const std::vector<std::string> words{"solver", "-n", "4", std::string(5000, 'x')};
  const Info info = describe_process(words);
  CHECK(value_of(info, "command") == "solver");
  CHECK(value_of(info, "argv").starts_with("-n 4 xxx"));
  CHECK(value_of(info, "argv").size() < MPI_MAX_INFO_VAL);
}

}  // namespace
}  // namespace weft::mpi
