#include "launcher/process.hpp"

#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "launcher/channel.hpp"
#include "launcher/words.hpp"

namespace weft::launcher {
namespace {

namespace fs = std::filesystem;

// Everything that exec needs, laid out beforehand: the child of a process that has threads may
// not allocate.
class Image {
 public:
  explicit Image(const Command& command)
      : command_{command},
        variables_{entries_of(command.environment)},
        argument_list_{pointers_to(command.arguments)},
        variable_list_{pointers_to(variables_)} {
    if (!command.processors.empty()) {
      affinity_.resize(command.processors.back() / CPU_SETSIZE + 1);
    }
    for (const unsigned processor : command.processors) {
      CPU_SET_S(processor, affinity_bytes(), affinity_.data());
    }
  }

  struct Failure {
    const char* action;
    int number;
  };

  // Returns only if it fails.
  Failure execute() const {
    if (!affinity_.empty() && sched_setaffinity(0, affinity_bytes(), affinity_.data()) != 0) {
      return {"bind (try --bind-to none)", errno};
    }
    if (!command_.directory.empty() && chdir(command_.directory.c_str()) != 0) {
      return {"enter the folder of", errno};
    }
    // Unlike execve, this hands a script that has no "#!" line to the shell.
    execvpe(command_.file.c_str(), argument_list_.data(), variable_list_.data());
    return {"run", errno};
  }

  [[noreturn]] void report(Failure failure) const {
    const char* cause = failure.number == ENOENT
                            ? "its interpreter is missing, or its \"#!\" line ends in CRLF"
                            : std::strerror(failure.number);
    base::fail(MPI_ERR_ACCESS, "cannot {} {:?}: {}", failure.action, command_.arguments[0], cause);
  }

 private:
  std::size_t affinity_bytes() const { return affinity_.size() * sizeof(cpu_set_t); }

  const Command& command_;
  std::vector<std::string> variables_;
  std::vector<char*> argument_list_;
  std::vector<char*> variable_list_;
  std::vector<cpu_set_t> affinity_;
};

bool is_executable(const fs::path& file) {
  std::error_code ignored;
  return fs::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0;
}

// The entries of a folder in /proc whose names are numbers.
std::vector<int> numbers_in(const char* folder) {
  std::vector<int> numbers;
  std::error_code ignored;
  for (fs::directory_iterator entry{folder, ignored}; entry != end(entry);
       entry.increment(ignored)) {
    if (int number = 0; std::istringstream{entry->path().filename()} >> number) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  for (const pid_t process : numbers_in("/proc")) {
    std::ifstream status{base::format("/proc/{}/status", process)};
    for (std::string line; getline(status, line);) {
      if (constexpr std::string_view label = "PPid:"; line.starts_with(label)) {
        children.emplace(std::stoi(line.substr(label.size())), process);
        break;
      }
    }
  }
  return children;
}

}  // namespace

std::optional<std::string> find_on_path(const std::string& name, std::string_view path,
                                        const std::string& directory) {
  for (const std::string_view folder : split(path.empty() ? "/usr/bin:/bin" : path, ":")) {
    if (const fs::path file = fs::path{directory} / folder / name; is_executable(file)) {
      return fs::absolute(file);
    }
  }
  return std::nullopt;
}

void locate(Command& command) {
  std::error_code ignored;
  if (!command.directory.empty() && !fs::is_directory(command.directory, ignored)) {
    refuse("the working folder {:?} does not exist", command.directory);
  }
  const std::string& name = command.arguments[0];
  const bool is_bare = name.find('/') == std::string::npos;
  const std::string path = value_in(command.environment, "PATH");
  if (const auto file = find_on_path(name, path, command.directory); is_bare && file) {
    command.file = *file;
    return;
  }
  for (const fs::path& file : {fs::path{command.directory} / name, fs::path{name}}) {
    if (is_executable(file)) {
      command.file = fs::absolute(file);
      return;
    }
    if (fs::exists(file, ignored)) {
      base::fail(MPI_ERR_ACCESS, "cannot run {:?}: it is not an executable file", name);
    }
  }
  base::fail(MPI_ERR_NO_SUCH_FILE, "cannot find the program {:?}{}", name,
             is_bare ? " on PATH or in the working folder" : "");
}

void become(const Command& command) {
  const Image image{command};
  image.report(image.execute());
}

Spawner::Spawner() {
  sigprocmask(SIG_SETMASK, nullptr, &signal_mask_);
  inherited_descriptors_ = numbers_in("/proc/self/fd");
  // One of them served to read the folder.
  std::erase_if(inherited_descriptors_, [](int number) { return fcntl(number, F_GETFD) < 0; });
  std::ranges::sort(inherited_descriptors_);
}

// PMIx leaves its sockets open across exec. Before Linux 5.11 this fails, and ranks inherit them.
void Spawner::hide_own_descriptors() const {
  int first = STDERR_FILENO + 1;
  for (const int kept : inherited_descriptors_) {
    if (kept > first) {
      syscall(SYS_close_range, first, kept - 1, CLOSE_RANGE_CLOEXEC);
    }
    first = std::max(first, kept + 1);
  }
  syscall(SYS_close_range, first, ~0U, CLOSE_RANGE_CLOEXEC);
}

pid_t Spawner::spawn(const Command& command, Streams streams) const {
  const Image image{command};
  Channel failures = make_pipe();
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) {
    base::fail_with_errno("start another process");
  }
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) {
      _exit(exit_failure);
    }
    dup2(streams.input, STDIN_FILENO);
    dup2(streams.output, STDOUT_FILENO);
    dup2(streams.error, STDERR_FILENO);
    hide_own_descriptors();
    sigprocmask(SIG_SETMASK, &signal_mask_, nullptr);
    const Image::Failure failure = image.execute();
    _exit(write(failures.writer.number(), &failure, sizeof failure) < 0 ? exit_cannot_execute
                                                                        : exit_failure);
  }
  failures.writer = {};
  if (Image::Failure failure{}; read(failures.reader.number(), &failure, sizeof failure) > 0) {
    image.report(failure);
  }
  return child;
}

void adopt_orphans() {
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) {
    base::fail_with_errno("become the parent of orphaned processes");
  }
}

void signal_descendants(int signal) {
  std::multimap<pid_t, pid_t> children = children_by_parent();
  for (std::vector<pid_t> parents{getpid()}; !parents.empty();) {
    const auto [first, last] = children.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child) {
      kill(child->second, signal);
      parents.push_back(child->second);
    }
    children.erase(first, last);
  }
}

void kill_and_reap_descendants() {
  constexpr useconds_t pause = 2000;
  for (pid_t child = 0; (child = waitpid(-1, nullptr, WNOHANG)) >= 0;) {
    if (child == 0) {
      signal_descendants(SIGKILL);
      usleep(pause);
    }
  }
}

std::string describe_signal(int signal) {
  const char* name = sigabbrev_np(signal);
  return name == nullptr ? base::format("signal {}", signal)
                         : base::format("SIG{} ({})", name, strsignal(signal));
}

}  // namespace weft::launcher
