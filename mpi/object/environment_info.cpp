#include "mpi/object/environment_info.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <fstream>
#include <vector>

namespace weft::mpi {
namespace {

// A long command line is no reason for a call to fail.
void set_shortened(Info& info, std::string_view key, std::string_view value) {
  info.set(key, value.substr(0, Info::longest_value - 1));
}

// As the OS keeps it, since MPI_Init need not be given it. Empty if it cannot be read.
std::vector<std::string> own_command_line() {
  std::vector<std::string> words;
  std::ifstream file{"/proc/self/cmdline"};
  for (std::string word; std::getline(file, word, '\0');) {
    words.push_back(word);
  }
  return words;
}

}  // namespace

Info describe_process(std::span<const std::string> command_line) {
  Info info;
  if (!command_line.empty()) {
    set_command_line(info, command_line);
  }
  if (utsname system{}; uname(&system) == 0) {
    info.set("host", system.nodename);
    info.set("arch", system.machine);
  }
  if (std::array<char, PATH_MAX> folder{}; getcwd(folder.data(), folder.size()) != nullptr) {
    set_shortened(info, "wdir", folder.data());
  }
  return info;
}

void set_command_line(Info& info, std::span<const std::string> command_line) {
  std::string arguments;
  for (const std::string& argument : command_line.subspan(1)) {
    arguments += arguments.empty() ? "" : " ";
    arguments += argument;
  }
  set_shortened(info, "command", command_line.front());
  set_shortened(info, "argv", arguments);
}

// Never destroyed, because a program's own exit handlers may use it.
const Info& own_description() {
  static const auto* const description = new Info{describe_process(own_command_line())};
  return *description;
}

}  // namespace weft::mpi
