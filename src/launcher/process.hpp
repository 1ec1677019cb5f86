// Starting, signalling and ending processes.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/environment.hpp"
#include "topo/machine.hpp"

namespace weft::launcher {

struct Command {
  std::string file;  // Set by locate().
  std::vector<std::string> arguments;
  Environment environment;
  std::string directory;        // Empty for the current one.
  topo::Processors processors;  // Empty for no binding.
};

// The first executable file of that name in the folders of `path`, as an absolute path.
// Relative folders start from `directory`.
std::optional<std::string> find_on_path(const std::string& name, std::string_view path,
                                        const std::string& directory = "");

// Finds the program as a shell would from the command's directory, and then from the current one.
// Throws if it or the directory is missing.
void locate(Command& command);

// Turns the calling process into the command.
[[noreturn]] void become(const Command& command);

// Starts children with what mpirun itself inherited, and without what it has opened since.
class Spawner {
 public:
  struct Streams {
    int input;
    int output;
    int error;
  };

  // Make it before opening any descriptor or blocking any signal.
  Spawner();

  // Returns once the program runs. Linux kills it if the calling thread ends.
  pid_t spawn(const Command& command, Streams streams) const;

 private:
  void hide_own_descriptors() const;

  sigset_t signal_mask_{};
  std::vector<int> inherited_descriptors_;
};

// Orphans below the caller become its children, so that no descendant can slip away.
void adopt_orphans();
void signal_descendants(int signal);
void kill_and_reap_descendants();

// "SIGSEGV (Segmentation fault)"
std::string describe_signal(int signal);

}  // namespace weft::launcher
