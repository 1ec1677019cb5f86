#include <string>
#include <vector>

#include "api/core/boundary.hpp"
#include "api/info_entries.hpp"
#include "mpi/object/environment_info.hpp"

namespace weft::api {
namespace {

using mpi::Info;

// `room` includes the terminating null.
void store_value(std::string_view text, char* value, std::size_t room) {
  if (room != 0) {
    store(Text{&required(value, "value"), room, nullptr}, text);
  }
}

std::size_t to_length(int length, const char* name) {
  if (length < 0) {
    throw_negative_argument(MPI_ERR_ARG, name, length);
  }
  return length;
}

}  // namespace

MPI_Info info_create() {
  return new_handle(Info{});
}

MPI_Info info_create_env(int argc, char** argv) {
  Info info = mpi::own_description();
  if (argv != nullptr && argc != 0) {
    std::vector<std::string> words;
    for (const char* word : to_span(argv, argc, "argv")) {
      words.emplace_back(to_string(word, "an element of argv"));
    }
    mpi::set_command_line(info, words);
  }
  return new_handle(std::move(info));
}

MPI_Info info_dup(Info& info) {
  return new_handle(info);
}

void info_free(MPI_Info& info) {
  free_handle(info);
}

void info_set(Info& info, std::string_view key, std::string_view value) {
  info.set(key, value);
}

void info_delete(Info& info, std::string_view key) {
  info.erase(key);
}

void info_get_string(Info& info, std::string_view key, int& buflen, char* value, bool& flag) {
  const std::size_t room = to_length(buflen, "buflen");
  const auto found = info.find(key);
  flag = found.has_value();
  if (found) {
    store_value(*found, value, room);
    buflen = static_cast<int>(found->size()) + 1;
  }
}

bool info_get(Info& info, std::string_view key, int valuelen, char* value) {
  const std::size_t room = to_length(valuelen, "valuelen") + 1;
  const auto found = info.find(key);
  if (found) {
    store_value(*found, value, room);
  }
  return found.has_value();
}

void info_get_valuelen(Info& info, std::string_view key, int& valuelen, bool& flag) {
  const auto found = info.find(key);
  flag = found.has_value();
  if (found) {
    valuelen = static_cast<int>(found->size());
  }
}

int info_get_nkeys(Info& info) {
  return static_cast<int>(info.size());
}

std::string info_get_nthkey(Info& info, int n) {
  if (n < 0 || n >= info_get_nkeys(info)) {
    base::fail(MPI_ERR_ARG, "there is no key number {}: the info object has {} keys", n,
               info_get_nkeys(info));
  }
  return info.entry(n).key;
}

}  // namespace weft::api
