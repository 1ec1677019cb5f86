#include "base/os/programs.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>

#include "base/error.hpp"

namespace weft::base {
namespace {

namespace fs = std::filesystem;

bool is_executable(const fs::path& file) {
  std::error_code ignored;
  return fs::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0;
}

}  // namespace

std::optional<std::string> find_on_path(const std::string& name, std::string_view path,
                                        const std::string& directory) {
  for (const std::string_view folder : split(path.empty() ? "/usr/bin:/bin" : path, ":")) {
    if (const fs::path file = fs::path{directory} / folder / name; is_executable(file)) {
      return fs::absolute(file);
    }
  }
  return std::nullopt;
}

std::string find_program(const std::string& name, std::string_view path,
                         const std::string& directory) {
  std::error_code ignored;
  if (!directory.empty() && !fs::is_directory(directory, ignored)) {
    fail(MPI_ERR_ARG, "the working folder {:?} does not exist", directory);
  }
  const bool is_bare = name.find('/') == std::string::npos;
  if (const auto file = find_on_path(name, path, directory); is_bare && file) {
    return *file;
  }
  for (const fs::path& file : {fs::path{directory} / name, fs::path{name}}) {
    if (is_executable(file)) {
      return fs::absolute(file);
    }
    if (fs::exists(file, ignored)) {
      fail(MPI_ERR_ACCESS, "cannot run {:?}: it is not an executable file", name);
    }
  }
  fail(MPI_ERR_NO_SUCH_FILE, "cannot find the program {:?}{}", name,
       is_bare ? " on PATH or in the working folder" : "");
}

pid_t start_program(const std::vector<std::string>& command,
                    const std::vector<std::string>& variables, const Descriptor& passed,
                    int number) {
  const std::vector<char*> argument_list = pointers_to(command);
  const std::vector<char*> variable_list = pointers_to(variables);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, passed.number(), number);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // The calling thread may have signals blocked.
  const sigset_t none{};
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  pid_t process = 0;
  const int problem = posix_spawn(&process, argument_list[0], &actions, &attributes,
                                  argument_list.data(), variable_list.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (problem != 0) {
    errno = problem;
    fail_with_errno("start " + command[0]);
  }
  return process;
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) {
    pointers.push_back(const_cast<char*>(word.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

std::string_view variable_in(const char* const* environment, std::string_view name) {
  std::string_view value;
  for (; *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('=')) {
      value = entry.substr(name.size() + 1);
    }
  }
  return value;
}

std::vector<std::string> variables_of(const char* const* environment) {
  std::vector<std::string> variables;
  for (; *environment != nullptr; ++environment) {
    variables.emplace_back(*environment);
  }
  return variables;
}

}  // namespace weft::base
