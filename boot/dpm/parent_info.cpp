#include "boot/dpm/parent_info.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "base/pmix/spawn_request.hpp"
#include "base/text.hpp"

namespace weft::boot {
namespace {

constexpr auto own_prefixes =
    std::to_array<std::string_view>({"PMIX_", "PMI_", "PRTE_", "OMPI_", "MPI_LOCAL", "MPIRUN_",
                                     "SLURM_LOCALID=", "HOSTNAME=", "PWD="});

// These are the user's settings for the launchers.
constexpr auto exempt_prefixes = std::to_array<std::string_view>(
    {"PMIX_MCA_", "PMIX_INSTALL_PREFIX=", "PRTE_MCA_", "MPIRUN_DEVICES="});

std::string text_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? "" : text;
}

}  // namespace

ParentInfo ParentInfo::from_environment() {
  return {.parent_port = text_in(base::parent_port_variable),
          .root_job = text_in(base::root_job_variable),
          .first_handler = text_in(base::first_handler_variable),
          .app_number = base::parse_integer<int>(text_in(base::stated_app_number_variable))};
}

std::vector<std::string> variables_for_children(const char* const* environment) {
  std::vector<std::string> variables;
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    const auto opens_it = [entry](std::string_view prefix) { return entry.starts_with(prefix); };
    if (std::ranges::none_of(own_prefixes, opens_it) ||
        std::ranges::any_of(exempt_prefixes, opens_it)) {
      variables.emplace_back(entry);
    }
  }
  return variables;
}

}  // namespace weft::boot
