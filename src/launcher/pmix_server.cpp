#include "launcher/pmix_server.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <string>

#include "launcher/channel.hpp"
#include "launcher/pmix_library.hpp"
#include "launcher/process.hpp"
#include "launcher/words.hpp"

namespace weft::launcher {
namespace {

// Before any event, the pipe carries texts that each end in a null: the reason why the server could
// not start, or an empty text; then the ranks' variables; then another empty text.
void send_text(int pipe, const std::string& text) {
  if (write(pipe, text.c_str(), text.size() + 1) < 0) {
    _exit(exit_failure);
  }
}

std::string receive_text(int pipe) {
  std::string text;
  for (char letter = 0; read(pipe, &letter, 1) > 0; text += letter) {
    if (letter == '\0') {
      return text;
    }
  }
  base::fail(MPI_ERR_OTHER, "the PMIx server crashed as it started");
}

// A crash among dying ranks is no news to the user, who needs to see what the ranks said.
void crash_quietly() {
  prctl(PR_SET_DUMPABLE, 0);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
}

[[noreturn]] void serve(int pipe, const Placement& placement, const topo::Machine& machine) {
  prctl(PR_SET_NAME, "weft-pmix");
  try {
    const Environment variables = start_pmix(placement, machine, pipe);
    send_text(pipe, "");
    for (const std::string& entry : entries_of(variables)) {
      send_text(pipe, entry);
    }
    send_text(pipe, "");
  } catch (...) {
    send_text(pipe, base::current_error().what());
  }
  crash_quietly();
  // PMIx's threads do the work. A pipe reports an error once its reader has gone.
  for (pollfd watch{pipe}; poll(&watch, 1, -1) <= 0;) {
  }
  _exit(0);
}

}  // namespace

PmixServer::PmixServer(const Placement& placement, const topo::Machine& machine) {
  Channel channel = make_pipe();
  if (fork_or_fail() == 0) {
    channel.reader = {};
    serve(channel.writer.number(), placement, machine);
  }
  channel.writer = {};
  pipe_ = std::move(channel.reader);
  if (const std::string problem = receive_text(pipe_.number()); !problem.empty()) {
    throw base::Error{MPI_ERR_OTHER, problem};
  }
  std::vector<std::string> entries;
  while (!entries.emplace_back(receive_text(pipe_.number())).empty()) {
  }
  variables_ = environment_from(pointers_to(entries).data());
  fcntl(pipe_.number(), F_SETFL, O_NONBLOCK);
}

void PmixServer::introduce(int rank, Environment& environment) const {
  std::erase_if(environment, [](const auto& entry) { return belongs_to_outer_job(entry.first); });
  overlay(environment, variables_);
  environment["PMIX_RANK"] = std::to_string(rank);
}

std::vector<RankEvent> PmixServer::take_events() {
  std::vector<RankEvent> events;
  RankEvent event;
  ssize_t count = 0;
  while (pipe_.is_open() && (count = read(pipe_.number(), &event, sizeof event)) > 0) {
    events.push_back(event);
  }
  if (count == 0) {
    stop();
  }
  return events;
}

}  // namespace weft::launcher
