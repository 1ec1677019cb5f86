// Whether the ranks of a node can share memory, and copy from each other.
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <system_error>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/os/cma.hpp"
#include "base/os/shared_segment.hpp"
#include "base/slow_path.hpp"
#include "tools/info/checks.hpp"
#include "topo/system_files.hpp"

namespace weft::info {
namespace {

// A rank's rings, its bounce buffers and a board.
constexpr std::size_t shared_bytes_of_a_rank = 16 * base::mebibyte;

// A node that cannot hold this many ranks' worth is short, whatever the doctor's own job is.
constexpr std::size_t usual_ranks = 8;

std::optional<std::size_t> available_memory(const std::string& root) {
  const auto word = topo::read_labelled(root + "/proc/meminfo", "MemAvailable:");
  const auto kibibytes = base::parse_integer<std::size_t>(word.value_or(""));
  return kibibytes ? std::optional{*kibibytes * base::kibibyte} : std::nullopt;
}

void add_segment_findings(Findings& findings) {
  try {
    base::DescriptorServer server;
    const base::SharedSegment segment{server, shared_bytes_of_a_rank};
    segment.reserve(0, shared_bytes_of_a_rank);
  } catch (const base::Error& error) {
    findings.add_problem(error.what(), "Jobs with several ranks on this node fail.",
                         base::remedy_for(base::SlowPath::shared_memory_full));
  }
}

void add_shm_folder_findings(const std::string& root, Findings& findings) {
  struct statvfs folder {};
  if (statvfs((root + "/dev/shm").c_str(), &folder) != 0 || folder.f_blocks == 0) {
    return;
  }
  if (const std::size_t bytes = folder.f_bavail * folder.f_frsize; bytes < shared_bytes_of_a_rank) {
    findings.add_problem(base::format("/dev/shm has {} KiB free", bytes / base::kibibyte),
                         "Weft keeps nothing there, but UCX and other launchers may fail.",
                         "Clear /dev/shm, or enlarge it, as with Docker's --shm-size.");
  }
}

}  // namespace

// Under Yama a rank admits the descendants of its launcher, and here this process stands for both.
AttachTrial AttachTrial::run() {
  const base::CmaExport memory{true, getpid()};
  const pid_t child = fork();
  if (child == 0) {
    std::byte found{};
    const base::CmaPeer parent{memory.key()};
    _exit(parent.read(std::span{&found, 1}, memory.key().token_address) ? 0 : errno);
  }
  int status = 0;
  if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) {
    return {.has_run = false, .error = errno};
  }
  // A seccomp filter may kill in place of refusing.
  return {.has_run = true, .error = WIFEXITED(status) ? WEXITSTATUS(status) : EPERM};
}

Findings check_shared_memory(const Node& node) {
  Findings findings;
  add_segment_findings(findings);
  add_shm_folder_findings(node.root, findings);
  const std::size_t needed = std::max(node.ranks.size(), usual_ranks) * shared_bytes_of_a_rank;
  const std::optional<std::size_t> available = available_memory(node.root);
  if (!available) {
    findings.add_unchecked("/proc/meminfo does not say how much memory is available");
  } else if (*available < needed) {
    findings.add_problem(
        base::format("{} MiB of memory are available", *available / base::mebibyte),
        "Ranks may be killed for lack of memory.",
        "End the processes that hold it, and clear /dev/shm.");
  }
  return findings.or_ok(base::format("there is room for the {} MiB that a rank uses",
                                     shared_bytes_of_a_rank / base::mebibyte));
}

Findings check_cross_memory_attach(const Node& node) {
  const std::string error = std::generic_category().message(node.attach.error);
  if (!node.attach.has_run) {
    return Findings::unchecked("no second process could try it: " + error);
  }
  if (node.attach.error == 0) {
    return Findings::ok("one process can read another's memory");
  }
  const auto scope = topo::read_value(node.root + "/proc/sys/kernel/yama/ptrace_scope");
  const bool yama_forbids = scope == "2" || scope == "3";
  return Findings::problem(
      base::format("process_vm_readv fails: {}{}", error,
                   yama_forbids ? ", and kernel.yama.ptrace_scope is " + *scope : ""),
      "Large host messages within the node take two copies in place of one.",
      base::remedy_for(base::SlowPath::no_single_copy));
}

}  // namespace weft::info
