#include "mpi/dpm/spawning.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <utility>

#include "base/os/programs.hpp"
#include "base/pmix/spawn_request.hpp"
#include "boot/dpm/spawner.hpp"
#include "mpi/comm/constructors.hpp"
#include "mpi/dpm/connect.hpp"
#include "runtime/engine.hpp"

namespace weft::mpi {
namespace {

// The same as mpirun's limit for a job.
constexpr std::size_t most_spawned = 1'000'000;

[[noreturn]] void throw_invalid_soft(std::string_view set) {
  base::fail(MPI_ERR_INFO_VALUE,
             "the hint soft is {:?}, but must be a list of N, FIRST:LAST or FIRST:LAST:STEP", set);
}

std::int64_t largest_in_triplet(std::string_view triplet, std::string_view set, std::int64_t most) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view field : base::split(triplet, ":")) {
    const std::optional<int> number = base::parse_integer<int>(base::trim(field));
    if (!number) {
      throw_invalid_soft(set);
    }
    numbers.push_back(*number);
  }
  if (numbers.size() > 3 || std::ssize(numbers) != std::ranges::count(triplet, ':') + 1) {
    throw_invalid_soft(set);
  }
  const std::int64_t first = numbers[0];
  const std::int64_t last = numbers.size() > 1 ? numbers[1] : first;
  const std::int64_t step = numbers.size() > 2 ? numbers[2] : 1;
  if (step == 0 || (last - first) * step < 0) {
    throw_invalid_soft(set);
  }
  const std::int64_t stride = std::abs(step);
  const std::int64_t end = first + (last - first) / step * step;
  const std::int64_t lowest = std::min(first, end);
  const std::int64_t highest = std::min(std::max(first, end), most);
  return highest < lowest ? 0 : highest - (highest - lowest) % stride;
}

std::string text_hint(const Info& hints, std::string_view key) {
  return std::string{hints.find(key).value_or("")};
}

std::string absolute_path(const std::string& path) {
  return std::filesystem::absolute(path.empty() ? "." : path).lexically_normal();
}

std::vector<std::string> variables_of(const Info& hints) {
  std::vector<std::string> variables;
  for (const std::string_view entry : base::split(hints.find("env").value_or(""), "\n")) {
    if (entry.front() == '=' || entry.find('=') == std::string_view::npos) {
      base::fail(MPI_ERR_INFO_VALUE, "the hint env has the line {:?}, and not NAME=value", entry);
    }
    variables.emplace_back(entry);
  }
  if (const auto number = hints.find("appnum")) {
    if (!base::parse_integer<int>(*number)) {
      base::fail(MPI_ERR_INFO_VALUE, "the hint appnum is {:?}, and not a whole number", *number);
    }
    variables.push_back(base::format("{}={}", base::stated_app_number_variable, *number));
  }
  if (const auto handler = hints.find("mpi_initial_errhandler")) {
    first_handler_named(*handler);
    variables.push_back(base::format("{}={}", base::first_handler_variable, *handler));
  }
  return variables;
}

// Weft's processes exchange their data unconverted.
void check_architecture(const Info& hints) {
  utsname system{};
  uname(&system);
  if (const auto wanted = hints.find("arch"); wanted && *wanted != system.machine) {
    base::fail(MPI_ERR_SPAWN, "the hint arch is {:?}, but connected jobs must all be {}", *wanted,
               std::string_view{system.machine});
  }
}

// Here the cause can be named, where a launcher would give a bare code or end the job. A program
// for other hosts need not exist on this one.
void locate_program(base::SpawnRequest::Program& program, const Info& hints) {
  const char* own_path = std::getenv("PATH");
  const std::string path =
      base::format("{}:{}", text_hint(hints, "path"), own_path != nullptr ? own_path : "/usr/bin");
  try {
    program.command.front() = base::find_program(program.command.front(), path, program.directory);
  } catch (const base::Error& error) {
    if (!program.names_hosts()) {
      throw base::Error{MPI_ERR_SPAWN, error.what()};
    }
  }
}

base::SpawnRequest::Program program_of(const SpawnCommand& command, int index) {
  const Info& hints = command.hints;
  const std::optional<std::string_view> soft = hints.find("soft");
  const std::string host_file = text_hint(hints, "hostfile");
  base::SpawnRequest::Program program{
      .command = command.words,
      .processes =
          soft ? largest_soft_count(*soft, command.most_processes) : command.most_processes,
      .directory = absolute_path(text_hint(hints, "wdir")),
      .hosts = text_hint(hints, "host"),
      .host_file = host_file.empty() ? "" : absolute_path(host_file),
      .variables = variables_of(hints)};
  if (!hints.find("appnum")) {
    // The launcher's count would leave out the commands that have no processes.
    program.variables.push_back(base::format("{}={}", base::stated_app_number_variable, index));
  }
  check_architecture(hints);
  locate_program(program, hints);
  return program;
}

std::size_t count_processes(const std::vector<SpawnCommand>& commands) {
  std::size_t processes = 0;
  for (const SpawnCommand& command : commands) {
    if (command.most_processes < 0) {
      base::fail(MPI_ERR_ARG, "maxprocs is {}, and must not be negative", command.most_processes);
    }
    processes += command.most_processes;
  }
  if (processes > most_spawned) {
    base::fail(MPI_ERR_SPAWN, "that is {} processes, but the limit is {}", processes, most_spawned);
  }
  return processes;
}

// `codes` are those of a failure, and become those of a success.
base::SpawnRequest request_for(const boot::Job& job, const std::vector<SpawnCommand>& commands,
                               std::span<int> codes) {
  base::SpawnRequest request{.variables = boot::variables_for_children(environ)};
  request.variables.push_back(base::format("{}={}", base::root_job_variable, job.root_job()));
  for (int index = 0; index < std::ssize(commands); ++index) {
    base::SpawnRequest::Program program = program_of(commands[index], index);
    std::ranges::fill(codes.first(program.processes), MPI_SUCCESS);
    codes = codes.subspan(commands[index].most_processes);
    if (program.processes > 0) {
      request.programs.push_back(std::move(program));
    }
  }
  if (request.programs.empty()) {
    base::fail(MPI_ERR_SPAWN, "maxprocs and the hint soft leave no process to start");
  }
  return request;
}

}  // namespace

base::Ref<Communicator> spawn(Communicator& parents, int root,
                              const std::function<std::vector<SpawnCommand>()>& commands,
                              int* codes) {
  runtime::Engine& engine = parents.engine();
  std::vector<int> outcomes;
  base::Ref<Communicator> children;
  std::exception_ptr failure;
  try {
    children = connect_groups(parents, root, [&](const base::WaitCallback& on_wait) {
      const std::vector<SpawnCommand> given = commands();
      outcomes.assign(count_processes(given), MPI_ERR_SPAWN);
      return engine.job().spawner().spawn(request_for(engine.job(), given, outcomes), on_wait);
    });
  } catch (...) {
    failure = std::current_exception();
    std::ranges::fill(outcomes, MPI_ERR_SPAWN);
  }
  outcomes =
      engine.progress().run(coll::bcast_list(blocking_call(parents), std::move(outcomes), root));
  if (codes != nullptr) {
    std::ranges::copy(outcomes, codes);
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
  return children;
}

int largest_soft_count(std::string_view set, int most) {
  std::int64_t largest = 0;
  for (const std::string_view triplet : base::split(set, ",")) {
    largest = std::max(largest, largest_in_triplet(triplet, set, most));
  }
  return static_cast<int>(largest);
}

std::shared_ptr<ErrorHandler> first_handler_named(std::string_view name) {
  const std::string wanted = base::lower_case(name);
  if (wanted == "mpi_errors_are_fatal") {
    return ErrorHandler::predefined(MPI_ERRORS_ARE_FATAL);
  }
  if (wanted == "mpi_errors_abort") {
    return ErrorHandler::predefined(MPI_ERRORS_ABORT);
  }
  if (wanted == "mpi_errors_return") {
    return ErrorHandler::predefined(MPI_ERRORS_RETURN);
  }
  base::fail(MPI_ERR_INFO_VALUE,
             "the hint mpi_initial_errhandler is {:?}, and not a predefined handler's name", name);
}

}  // namespace weft::mpi
