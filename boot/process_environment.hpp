// What Linux and the environment tell a process about where it runs and who started it.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"

namespace weft::boot {

bool launcher_offers_pmix();

// For the name of a PMIx job.
bool is_job_of_slurm(std::string_view job);

// The processes that a rank starts inherit its launcher's variables, but are no ranks of that job.
// A rank leaves a mark for them, which lasts until it ends or calls exec.
void mark_as_rank();
bool descends_from_rank();

// Whether this is a command at the prompt of `srun --pty bash`. It has the variables of that step,
// whose other tasks do not run it.
bool is_typed_in_slurm_shell();

// Throws if a launcher without PMIx started this process as one of several.
void throw_if_launcher_lacks_pmix();

// Which of its programs mpirun meant this process to run, even if srun started it.
std::optional<int> app_number_from_mpirun();

// The nearest ancestor that was not itself started as a member of the PMIx job.
std::optional<pid_t> nearest_ancestor_outside(std::string_view job);

std::string own_host_name();

// Equal for two processes exactly if they can pass descriptors over an abstract Unix socket:
// it names the running kernel, the host, the network namespace and the user.
std::string own_memory_domain();

// The CPUs that this process may run on, a bit for each.
std::vector<std::byte> own_processor_mask();

// The union of such masks.
class ProcessorSet {
 public:
  void add(base::Bytes mask);
  int count() const;

 private:
  std::vector<std::byte> bits_;
};

// How many CPUs this process's control groups let it keep busy, if they set a limit.
// Tests put files of their own under `root`.
std::optional<int> processor_quota(const std::string& root = "");

}  // namespace weft::boot
