#include "gpu/child.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include "base/error.hpp"

namespace weft::test {
namespace {

std::vector<char*> null_ended(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) {
    pointers.push_back(word.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

void ChildSocket::send_bytes(base::Bytes bytes) const {
  if (::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes)) {
    base::fail_with_errno("send to the other process");
  }
}

void ChildSocket::receive_bytes(base::MutableBytes bytes) const {
  if (recv(socket_, bytes.data(), bytes.size(), MSG_WAITALL) != std::ssize(bytes)) {
    base::fail(MPI_ERR_OTHER, "the other process has ended");
  }
}

Child::Child(const std::string& test_case, std::vector<std::string> variables)
    : output_{base::Descriptor::checked(memfd_create("output", MFD_CLOEXEC), "create a file")} {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  socket_ = base::Descriptor::checked(ends[0], "create a socket pair");
  const base::Descriptor childs_end{ends[1]};

  // getenv takes the first entry of a name.
  for (char** variable = environ; *variable != nullptr; ++variable) {
    variables.emplace_back(*variable);
  }
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, childs_end.number(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output_.number(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output_.number(), STDERR_FILENO);
  std::vector<std::string> words{"/proc/self/exe", test_case};
  errno = posix_spawn(&process_, words[0].c_str(), &actions, nullptr, null_ended(words).data(),
                      null_ended(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (process_ == 0) {
    base::fail_with_errno("start a child process");
  }
}

Child::~Child() {
  if (process_ != 0) {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }
}

std::string Child::failure() {
  int status = 0;
  waitpid(std::exchange(process_, 0), &status, 0);
  std::string output(lseek(output_.number(), 0, SEEK_END), ' ');
  if (pread(output_.number(), output.data(), output.size(), 0) < 0) {
    base::fail_with_errno("read a child's output");
  }

  // Catch2 2 also exits with 0 when no test case has the name.
  if (status == 0 && output.find("All tests passed") != std::string::npos) {
    return "";
  }
  return base::format("wait status {}: {}", status, output);
}

}  // namespace weft::test
