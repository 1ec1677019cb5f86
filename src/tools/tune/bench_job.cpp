#include "tools/tune/bench_job.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/programs.hpp"
#include "base/text.hpp"

namespace weft::tune {
namespace {

std::vector<std::string> environment_with(const std::vector<std::string>& changes) {
  std::vector<std::string> variables = base::variables_of(environ);
  for (const std::string& change : changes) {
    const std::string name = change.substr(0, change.find('=') + 1);
    std::erase_if(variables, [&](const std::string& entry) { return entry.starts_with(name); });
    variables.push_back(change);
  }
  return variables;
}

pid_t start_program(const std::vector<std::string>& command,
                    const std::vector<std::string>& environment, base::Descriptor output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output.number(), STDOUT_FILENO);
  pid_t child = 0;
  const int problem =
      posix_spawn(&child, command.front().c_str(), &actions, nullptr,
                  base::pointers_to(command).data(), base::pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (problem != 0) {
    errno = problem;
    base::fail_with_errno(base::format("run {:?}", command.front()));
  }
  return child;
}

std::string output_of(const std::vector<std::string>& command,
                      const std::vector<std::string>& environment) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    base::fail_with_errno("make a pipe");
  }
  const base::Descriptor from_child{ends[0]};
  const pid_t child = start_program(command, environment, base::Descriptor{ends[1]});

  std::string output;
  std::array<char, 4096> piece{};
  for (ssize_t got = 0; (got = read(from_child.number(), piece.data(), piece.size())) > 0;) {
    output.append(piece.data(), got);
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) {
    base::fail(MPI_ERR_OTHER, "a job of --tune has failed, so the tuning file is left as it was");
  }
  return output;
}

}  // namespace

std::vector<Timing> run_bench(const std::vector<std::string>& arguments,
                              const std::vector<std::string>& variables) {
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe");
  std::vector<std::string> command{self.parent_path() / "mpirun", "-n", "2", self, "--json"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const std::string output = output_of(command, environment_with(variables));

  std::vector<Timing> timings;
  for (const std::string_view line : base::split(output, "\n")) {
    // A library that the ranks load may print lines of its own.
    const auto row = nlohmann::ordered_json::parse(line, nullptr, false);
    if (row.contains("time_us")) {
      timings.push_back({row.at("bytes"), row.at("time_us")});
    }
  }
  return timings;
}

}  // namespace weft::tune
