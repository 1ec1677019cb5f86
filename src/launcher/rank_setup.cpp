#include "launcher/rank_setup.hpp"

#include <filesystem>

#include "base/settings.hpp"
#include "launcher/words.hpp"

namespace weft::launcher {

Command command_of(const Program& program, const Options& options, Environment environment) {
  // Open MPI's scripts give -wdir once, before the first program, and mean it for all.
  std::string directory =
      program.directory.empty() ? options.programs.front().directory : program.directory;
  if (!directory.empty()) {
    environment["PWD"] = std::filesystem::absolute(directory);
  }
  overlay(environment, options.variables);
  overlay(environment, program.variables);
  base::Settings::from_environment(pointers_to(entries_of(environment)).data());
  return {.arguments = program.command,
          .environment = std::move(environment),
          .directory = std::move(directory)};
}

void set_rank_variables(Environment& environment, const Placement& placement, int rank) {
  const auto [program, node, local_rank] = placement.ranks[rank];
  const int local_size = placement.nodes[node].ranks;
  const auto set = [&](const char* name, int value) { environment[name] = std::to_string(value); };
  set("OMPI_COMM_WORLD_RANK", rank);
  set("OMPI_COMM_WORLD_SIZE", placement.size());
  set("OMPI_COMM_WORLD_LOCAL_RANK", local_rank);
  set("OMPI_COMM_WORLD_LOCAL_SIZE", local_size);
  set("OMPI_COMM_WORLD_NODE_RANK", local_rank);
  set("MPI_LOCALRANKID", local_rank);
  set("MPI_LOCALNRANKS", local_size);
  // srun cannot tell PMIx which program a rank runs, so boot::Job looks here first.
  set("MPIRUN_APPNUM", program);
  // A batch script's own value is 0, which would send every rank to the first GPU.
  set("SLURM_LOCALID", local_rank);
}

std::string describe_binding(int rank, const topo::Processors& processors) {
  const std::string binding =
      processors.empty() ? "not bound" : "bound to processors " + topo::to_text(processors);
  return base::format("rank {} on {} is {}", rank, this_host_name(), binding);
}

}  // namespace weft::launcher
