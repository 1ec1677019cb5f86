// Process creation: spawning, ports and published names.
#include <string>
#include <vector>

#include "api/communicators.hpp"
#include "api/core/boundary.hpp"
#include "api/processes_entries.hpp"
#include "mpi/dpm/connect.hpp"
#include "mpi/dpm/spawning.hpp"
#include "runtime/backoff_wait.hpp"

namespace weft::api {
namespace {

// Most arguments matter only at the root, and so are converted only when the root asks for them.
mpi::SpawnCommand to_spawn_command(const char* program, char** arguments, int processes,
                                   MPI_Info info) {
  mpi::SpawnCommand command{
      {std::string{to_string(program, "command")}}, processes, to_hints(info)};
  for (; arguments != MPI_ARGV_NULL && *arguments != nullptr; ++arguments) {
    command.words.emplace_back(*arguments);
  }
  return command;
}

mpi::Ports& ports() {
  std::optional<mpi::Ports>& own = objects().ports;
  return own ? *own : own.emplace(engine());
}

}  // namespace

MPI_Comm comm_get_parent() {
  return find_communicator(objects().parent) != nullptr ? objects().parent : MPI_COMM_NULL;
}

MPI_Comm comm_spawn(const char* command, char** argv, int maxprocs, MPI_Info info, pml::Rank root,
                    mpi::Communicator& comm, int* array_of_errcodes) {
  const auto commands = [&] {
    return std::vector{to_spawn_command(command, argv, maxprocs, info)};
  };
  return new_handle(mpi::spawn(as_intra(comm), root, commands, array_of_errcodes));
}

MPI_Comm comm_spawn_multiple(int count, char** array_of_commands, char*** array_of_argv,
                             const int* array_of_maxprocs, const MPI_Info* array_of_info,
                             pml::Rank root, mpi::Communicator& comm, int* array_of_errcodes) {
  const auto commands = [&] {
    const auto programs = to_span(array_of_commands, count, "array_of_commands");
    const auto counts = to_span(array_of_maxprocs, count, "array_of_maxprocs");
    const auto infos = to_span(array_of_info, count, "array_of_info");
    std::vector<mpi::SpawnCommand> all;
    all.reserve(programs.size());
    for (std::size_t index = 0; index < programs.size(); ++index) {
      char** arguments = array_of_argv == MPI_ARGVS_NULL ? MPI_ARGV_NULL : array_of_argv[index];
      all.push_back(to_spawn_command(programs[index], arguments, counts[index], infos[index]));
    }
    return all;
  };
  return new_handle(mpi::spawn(as_intra(comm), root, commands, array_of_errcodes));
}

MPI_Comm comm_join(int fd) {
  mpi::Communicator* self = find_communicator(MPI_COMM_SELF);
  return new_handle(mpi::connect_over_socket(engine(), fd, self));
}

std::string open_port(const mpi::Info& info) {
  return ports().open(info);
}

void close_port(std::string_view port_name) {
  ports().close(port_name);
}

MPI_Comm comm_accept(const char* port_name, MPI_Info info, pml::Rank root,
                     mpi::Communicator& comm) {
  return new_handle(
      mpi::connect_groups(as_intra(comm), root, [&](const base::WaitCallback& on_wait) {
        return ports().accept(to_string(port_name, "port_name"),
                              mpi::with_time_limit(to_hints(info), 0, on_wait));
      }));
}

MPI_Comm comm_connect(const char* port_name, MPI_Info info, pml::Rank root,
                      mpi::Communicator& comm) {
  return new_handle(
      mpi::connect_groups(as_intra(comm), root, [&](const base::WaitCallback& on_wait) {
        return boot::connect_to_port(
            boot::PortName::parse(to_string(port_name, "port_name")),
            mpi::with_time_limit(to_hints(info), engine().settings().connect_timeout, on_wait));
      }));
}

void publish_name(std::string_view service_name, const mpi::Info& /*info*/,
                  std::string_view port_name) {
  ports().names().publish(service_name, port_name);
}

void unpublish_name(std::string_view service_name, const mpi::Info& /*info*/,
                    std::string_view port_name) {
  ports().names().unpublish(service_name, port_name);
}

std::string lookup_name(std::string_view service_name, const mpi::Info& /*info*/) {
  return ports().names().look_up(service_name, runtime::backoff_wait(engine()));
}

}  // namespace weft::api
