// mpirun: starts the ranks of an MPI job. docs/mpirun.md describes it for users.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "base/log.hpp"
#include "launcher/handover.hpp"
#include "launcher/options.hpp"
#include "launcher/placement.hpp"
#include "launcher/seating.hpp"
#include "launcher/supervisor.hpp"
#include "launcher/words.hpp"

namespace weft::launcher {
namespace {

// If one is closed, the first pipe that mpirun makes would take its place.
void fill_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) {
      base::fail_with_errno("open /dev/null");
    }
  }
}

int print(const std::string& text) {
  return std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0 ? exit_failure : 0;
}

int run(const std::vector<std::string>& arguments) {
  fill_standard_descriptors();
  const Environment environment = environment_from(environ);
  if (arguments.size() == 1 && arguments[0] == become_rank_option) {
    become_rank(environment);
  }
  Options options = parse_options(arguments, environment);
  if (options.action == Options::Action::show_help) {
    return print(help_text());
  }
  if (options.action == Options::Action::show_version) {
    return print("mpirun (Weft) " WEFT_VERSION "\n");
  }
  for (const std::string& notice : options.notices) {
    base::print_line(notice);
  }
  const topo::Machine machine = machine_for(options, environment);
  const Placement placement = place_ranks(options, default_hosts(environment), machine);
  if (!placement.is_all_here()) {
    hand_over(options, placement, environment);
  }
  return run_here(options, placement, machine, environment);
}

}  // namespace
}  // namespace weft::launcher

int main(int argc, char** argv) {
  try {
    return weft::launcher::run({argv + 1, argv + argc});
  } catch (...) {
    const weft::base::Error error = weft::base::current_error();
    weft::base::print_line(error.what());
    return weft::launcher::exit_code_of(error);
  }
}
