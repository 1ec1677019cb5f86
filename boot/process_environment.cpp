#include "boot/process_environment.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <locale>
#include <sstream>
#include <tuple>

#include "base/error.hpp"
#include "base/os/descriptor.hpp"

namespace weft::boot {
namespace {

struct OtherLauncher {
  const char* size_variable;
  std::string_view name;
  std::string_view remedy;
};

constexpr std::string_view use_mpirun = "start it with Weft's mpirun";

// The innermost launcher comes first: Hydra may itself use srun.
constexpr std::array other_launchers{
    OtherLauncher{"OMPI_COMM_WORLD_SIZE", "a launcher whose PMIX_* variables did not arrive",
                  "make any wrapper or container pass them on"},
    OtherLauncher{"MPI_LOCALNRANKS", "Hydra (MPICH's or Intel MPI's mpiexec)", use_mpirun},
    OtherLauncher{"MV2_COMM_WORLD_SIZE", "MVAPICH's mpirun_rsh", use_mpirun},
    OtherLauncher{"PMI_SIZE", "a launcher that speaks PMI and not PMIx",
                  "start it with Weft's mpirun or with `srun --mpi=pmix`"},
    OtherLauncher{"SLURM_STEP_NUM_TASKS", "srun without PMIx",
                  "use `srun --mpi=pmix` or Weft's mpirun"},
};

// The mark of a rank is a mapping of this name, and a variable with its job and its process id.
// Descendants find the mapping in spite of an environment that was copied earlier, as Python's is,
// and the variable even once they are orphans.
constexpr const char* rank_mapping_name = "mpi-rank";
constexpr const char* rank_variable = "MPIRUN_RANK_PROCESS";

// Linux's own limit is 8,192.
constexpr std::size_t most_processors = 16384;

// Empty if the file cannot be read.
std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream{path}.rdbuf();
  return text.str();
}

// In the program's own locale, a space might join two numbers into one.
std::istringstream fields_of(const std::string& text) {
  std::istringstream fields{text};
  fields.imbue(std::locale::classic());
  return fields;
}

pid_t parent_of(pid_t process) {
  // The line is "pid (name) state parent ...", and the name may hold any character.
  const std::string line = contents_of(base::format("/proc/{}/stat", process));
  std::istringstream fields = fields_of(line.substr(line.rfind(')') + 1));
  char state = 0;
  pid_t parent = 0;
  fields >> state >> parent;
  return parent;
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool was_started_in(std::string_view job, pid_t process) {
  const std::string membership = base::format("PMIX_NAMESPACE={}", job) + '\0';
  return contents_of(base::format("/proc/{}/environ", process)).find(membership) !=
         std::string::npos;
}

bool has_rank_mapping(pid_t process) {
  return contents_of(base::format("/proc/{}/maps", process))
             .find(base::format("/memfd:{} ", rank_mapping_name)) != std::string::npos;
}

std::string rank_mark_of(pid_t process) {
  return base::format("{} {}", variable("PMIX_NAMESPACE"), process);
}

// Version 2 of control groups has "quota period" in one file, and version 1 has a file for each.
// No limit is "max" or -1.
std::optional<int> quota_of_group(const std::string& folder) {
  std::istringstream text =
      fields_of(contents_of(folder + "/cpu.max") + contents_of(folder + "/cpu.cfs_quota_us") +
                contents_of(folder + "/cpu.cfs_period_us"));
  long quota = 0;
  long period = 0;
  if (!(text >> quota >> period) || quota <= 0 || period <= 0) {
    return std::nullopt;
  }
  return static_cast<int>(std::clamp<long>(quota / period, 1, INT_MAX));
}

// The folder of the control group that governs CPU time, below /sys/fs/cgroup.
std::string processor_group(const std::string& memberships) {
  std::istringstream lines{memberships};
  std::string unified;
  std::string number;
  std::string controllers;
  std::string path;
  while (getline(lines, number, ':') && getline(lines, controllers, ':') && getline(lines, path)) {
    if (("," + controllers + ",").find(",cpu,") != std::string::npos) {
      return "/cpu" + path;
    }
    if (controllers.empty()) {
      unified = path;
    }
  }
  return unified;
}

}  // namespace

bool launcher_offers_pmix() {
  return std::getenv("PMIX_NAMESPACE") != nullptr;
}

bool is_job_of_slurm(std::string_view job) {
  return job.starts_with("slurm.");
}

void mark_as_rank() {
  if (variable(rank_variable) == rank_mark_of(getpid()) && has_rank_mapping(getpid())) {
    return;
  }
  setenv(rank_variable, rank_mark_of(getpid()).c_str(), 1);
  const base::Descriptor file{memfd_create(rank_mapping_name, MFD_CLOEXEC)};
  std::ignore = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file.number(), 0);
}

bool descends_from_rank() {
  const std::string_view job = variable("PMIX_NAMESPACE");
  if (job.empty()) {
    return false;
  }
  if (const std::string_view mark = variable(rank_variable);
      mark.starts_with(base::format("{} ", job))) {
    return mark != rank_mark_of(getpid());
  }
  for (pid_t ancestor = getppid(); was_started_in(job, ancestor); ancestor = parent_of(ancestor)) {
    if (has_rank_mapping(ancestor)) {
      return true;
    }
  }
  return false;
}

// An interactive shell gives each command a process group of its own, which a script does not.
// The tasks of an srun that was started at the prompt have the variable too, but no terminal.
bool is_typed_in_slurm_shell() {
  const auto task = base::parse_integer<pid_t>(variable("SLURM_TASK_PID"));
  if (variable("SLURM_PTY_PORT").empty() || !task || getpgid(*task) == getpgrp() ||
      !base::Descriptor{open("/dev/tty", O_RDONLY | O_NOCTTY | O_CLOEXEC)}.is_open()) {
    return false;
  }
  // Under a debugger or an mpirun, a program that is offered PMIx is meant to use it.
  return !launcher_offers_pmix() ||
         (is_job_of_slurm(variable("PMIX_NAMESPACE")) &&
          contents_of(base::format("/proc/{}/comm", *task)).ends_with("sh\n"));
}

void throw_if_launcher_lacks_pmix() {
  for (const OtherLauncher& launcher : other_launchers) {
    const char* size = std::getenv(launcher.size_variable);
    if (size != nullptr && std::strtol(size, nullptr, 10) > 1) {
      base::fail(MPI_ERR_OTHER,
                 "cannot find the other ranks, because this one was started by {} ({}={}); {}",
                 launcher.name, launcher.size_variable, size, launcher.remedy);
    }
  }
}

std::optional<int> app_number_from_mpirun() {
  const char* text = std::getenv("MPIRUN_APPNUM");
  return text != nullptr ? base::parse_integer<int>(text) : std::nullopt;
}

std::optional<pid_t> nearest_ancestor_outside(std::string_view job) {
  for (pid_t ancestor = getppid(); ancestor > 0; ancestor = parent_of(ancestor)) {
    if (!was_started_in(job, ancestor)) {
      return ancestor;
    }
  }
  return std::nullopt;
}

std::string own_host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

std::string own_memory_domain() {
  struct stat network {};
  if (stat("/proc/self/ns/net", &network) != 0) {
    network.st_ino = 0;  // A kernel without network namespaces has only one.
  }
  return base::format("{} {} {} {}", base::trim(contents_of("/proc/sys/kernel/random/boot_id")),
                      own_host_name(), network.st_ino, geteuid());
}

std::vector<std::byte> own_processor_mask() {
  std::array<cpu_set_t, most_processors / CPU_SETSIZE> sets{};
  if (sched_getaffinity(0, sizeof sets, sets.data()) != 0) {
    base::fail_with_errno("read this process's processor affinity");
  }
  base::Bytes mask = base::bytes_of(sets);
  while (!mask.empty() && mask.back() == std::byte{0}) {
    mask = mask.first(mask.size() - 1);
  }
  return {mask.begin(), mask.end()};
}

void ProcessorSet::add(base::Bytes mask) {
  bits_.resize(std::max(bits_.size(), mask.size()));
  for (std::size_t index = 0; index < mask.size(); ++index) {
    bits_[index] |= mask[index];
  }
}

int ProcessorSet::count() const {
  int processors = 0;
  for (const std::byte bits : bits_) {
    processors += std::popcount(std::to_integer<unsigned>(bits));
  }
  return processors;
}

std::optional<int> processor_quota(const std::string& root) {
  std::optional<int> tightest;
  // Every group above ours limits us too. A container sees its own group as the topmost.
  std::string group = "/" + processor_group(contents_of(root + "/proc/self/cgroup"));
  for (; !group.empty(); group.resize(group.rfind('/'))) {
    if (const auto quota = quota_of_group(base::format("{}/sys/fs/cgroup{}", root, group))) {
      tightest = std::min(*quota, tightest.value_or(INT_MAX));
    }
  }
  return tightest;
}

}  // namespace weft::boot
