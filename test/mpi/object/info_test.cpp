#include <array>
#include <stdexcept>
#include <string>
#include <vector>

#include "mpi/comm/communicators.hpp"

namespace weft::test {
namespace {

Info info_with(const char* key, const char* value) {
  Info info;
  MPI_Info_create(info.out());
  MPI_Info_set(info, key, value);
  return info;
}

std::string key_at(MPI_Info info, int index) {
  std::array<char, MPI_MAX_INFO_KEY> key{};
  MPI_Info_get_nthkey(info, index, key.data());
  return key.data();
}

std::string hint_of(MPI_Comm comm, const char* key) {
  Info hints;
  MPI_Comm_get_info(comm, hints.out());
  return value_of(hints, key);
}

std::vector<std::string> created_environment() {
  Info info;
  MPI_Info_create_env(0, nullptr, info.out());
  int count = 0;
  MPI_Info_get_nkeys(info, &count);
  std::vector<std::string> lines;
  for (int index = 0; index < count; ++index) {
    const std::string key = key_at(info, index);
    lines.push_back(key + '=' + value_of(info, key.c_str()));
  }
  return lines;
}

const std::vector<std::string>& first_created_environment() {
  static const std::vector<std::string> first = created_environment();
  return first;
}

void use_info_without_mpi() {
  if (created_environment() != first_created_environment()) {
    throw std::runtime_error{"MPI_Info_create_env has changed its answer"};
  }
  if (value_of(info_with("key", "value"), "key") != "value") {
    throw std::runtime_error{"info objects must work before MPI_Init and after MPI_Finalize"};
  }
}

const bool uses_info_outside_mpi =
    configure({.before_init = use_info_without_mpi, .after_finalize = use_info_without_mpi});

TEST_CASE("keys keep their order, and a duplicate is independent") {
  const Info info = info_with("b", "1");
  MPI_Info_set(info, "a", "2");
  MPI_Info_set(info, "b", "3");
  Info copy;
  MPI_Info_dup(info, copy.out());
  MPI_Info_delete(info, "b");

  int count = 0;
  MPI_Info_get_nkeys(copy, &count);
  CHECK(count == 2);
  CHECK(key_at(copy, 0) == "b");
  CHECK(value_of(copy, "b") == "3");
  CHECK(key_at(info, 0) == "a");
  CHECK(value_of(info, "b") == "(none)");
}

TEST_CASE("a value is cut to the room given, and its whole length is reported") {
  const Info info = info_with("key", "abcdef");
  std::string room = "########";
  int length = 4;
  int found = 0;
  MPI_Info_get_string(info, "key", &length, room.data(), &found);
  CHECK(room == std::string{"abc\0####", 8});
  CHECK(length == 7);

  length = 0;
  MPI_Info_get_string(info, "key", &length, nullptr, &found);
  CHECK(length == 7);

  // The older calls do not count the null.
  MPI_Info_get(info, "key", 4, room.data(), &found);
  MPI_Info_get_valuelen(info, "key", &length, &found);
  CHECK(room == std::string{"abcd\0###", 8});
  CHECK(length == 6);
}

TEST_CASE("the environment's info describes the job") {
  CHECK(value_of(MPI_INFO_ENV, "command").ends_with("info_test"));
  CHECK(value_of(MPI_INFO_ENV, "maxprocs") == std::to_string(size()));

  std::array<std::string, 3> words{"solver", "-n", "4"};
  std::array arguments{words[0].data(), words[1].data(), words[2].data()};
  Info made;
  MPI_Info_create_env(3, arguments.data(), made.out());
  CHECK(value_of(made, "command") == "solver");
  CHECK(value_of(made, "argv") == "-n 4");
}

TEST_CASE("MPI_Info_create_env gives what it gave before MPI_Init") {
  CHECK_FALSE(created_environment().empty());
  CHECK(created_environment() == first_created_environment());
}

TEST_CASE("a communicator reports its hints, and does not pass them on") {
  const char* key = "mpi_assert_no_any_source";
  Comm comm;
  MPI_Comm_dup_with_info(MPI_COMM_WORLD, info_with(key, "true"), comm.out());
  CHECK(hint_of(comm, key) == "true");
  CHECK(hint_of(duplicate(comm), key) == "false");
  MPI_Comm_set_info(comm, info_with(key, "false"));
  CHECK(hint_of(comm, key) == "false");
  CHECK(hint_of(comm, "mpi_memory_alloc_kinds").starts_with("mpi,system"));

  Comm later;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm_idup_with_info(comm, info_with(key, "true"), later.out(), &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(hint_of(later, key) == "true");
}

TEST_CASE_METHOD(AllErrorsReturn, "bad keys, values and handles are refused") {
  const std::string longest_key(MPI_MAX_INFO_KEY, 'k');
  const Info info = info_with(longest_key.c_str(), "value");
  CHECK(value_of(info, longest_key.c_str()) == "value");
  CHECK(key_at(info, 0) == longest_key.substr(1));
  CHECK(error_class(MPI_Info_set(info, (longest_key + 'k').c_str(), "")) == MPI_ERR_INFO_KEY);
  CHECK(error_class(MPI_Info_set(info, "", "")) == MPI_ERR_INFO_KEY);
  CHECK(error_class(MPI_Info_set(info, nullptr, "")) == MPI_ERR_ARG);
  CHECK(error_class(MPI_Info_set(info, "key", std::string(MPI_MAX_INFO_VAL + 1, 'v').c_str())) ==
        MPI_ERR_INFO_VALUE);
  CHECK(error_class(MPI_Info_delete(info, "absent")) == MPI_ERR_INFO_NOKEY);
  CHECK(error_class(MPI_Info_set(MPI_INFO_NULL, "key", "")) == MPI_ERR_INFO);

  std::array<char, MPI_MAX_INFO_KEY> key{};
  CHECK(error_class(MPI_Info_get_nthkey(info, 1, key.data())) == MPI_ERR_ARG);
  MPI_Info environment = MPI_INFO_ENV;
  CHECK(error_class(MPI_Info_free(&environment)) == MPI_ERR_INFO);
}

}  // namespace
}  // namespace weft::test
