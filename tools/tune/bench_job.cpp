#include "tools/tune/bench_job.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string_view>

#include "base/error.hpp"
#include "base/os/descriptor.hpp"
#include "base/os/programs.hpp"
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

std::string output_of(const std::vector<std::string>& command,
                      const std::vector<std::string>& environment) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    base::fail_with_errno("make a pipe");
  }
  const base::Descriptor from_child{ends[0]};
  const pid_t child =
      base::start_program(command, environment, base::Descriptor{ends[1]}, STDOUT_FILENO);

  std::string output;
  std::array<char, 4096> chunk{};
  for (ssize_t got = 0; (got = read(from_child.number(), chunk.data(), chunk.size())) > 0;) {
    output.append(chunk.data(), got);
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
