#include "runtime/environment_info.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <fstream>

namespace weft::runtime {
namespace {

// A long command line is no reason for a call to fail.
void set_shortened(Info& info, std::string_view key, std::string_view value) {
  info.set(key, value.substr(0, Info::longest_value - 1));
}

}  // namespace

std::vector<std::string> own_command_line() {
  std::vector<std::string> words;
  std::ifstream file{"/proc/self/cmdline"};
  for (std::string word; std::getline(file, word, '\0');) {
    words.push_back(word);
  }
  return words;
}

Info describe_process(std::span<const std::string> command_line) {
  Info info;
  if (!command_line.empty()) {
    set_shortened(info, "command", command_line.front());
  }
  if (command_line.size() > 1) {
    std::string arguments = command_line[1];
    for (const std::string& argument : command_line.subspan(2)) {
      arguments += ' ';
      arguments += argument;
    }
    set_shortened(info, "argv", arguments);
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

}  // namespace weft::runtime
