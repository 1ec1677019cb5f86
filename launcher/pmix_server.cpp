#include "launcher/pmix_server.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <string>
#include <utility>

#include "launcher/cli/usage.hpp"
#include "launcher/iof/pipe.hpp"
#include "launcher/pmix_library.hpp"
#include "launcher/process.hpp"

namespace weft::launcher {
namespace {

// Only a server that hangs takes this long to register a job.
constexpr int seconds_for_the_server = 60;

enum class ServerCommand { add_job, remove_job };

base::Packed pack_job(int job, const Placement& placement) {
  base::Serializer command;
  command.value(ServerCommand::add_job);
  command.value(job);
  command.value(placement.universe_size);
  for (const Placement::Rank& rank : placement.ranks) {
    command.value(rank);
  }
  return command.packed();
}

Environment register_packed_job(base::Deserializer& command, const topo::Machine& machine) {
  const auto job = command.value<int>();
  Placement placement{.universe_size = command.value<int>()};
  while (!command.at_end()) {
    placement.ranks.push_back(command.value<Placement::Rank>());
  }
  return register_job(job, placement, machine);
}

// A crash among dying ranks is not reported, so that the user sees the ranks' own output.
void crash_quietly() {
  prctl(PR_SET_DUMPABLE, 0);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
}

// Each new job gets an answer: why it cannot be served, or an empty text and its ranks' variables.
// PMIx's threads do the rest, until the supervisor hangs up.
[[noreturn]] void serve(base::MessageSocket supervisor, int pipe, const topo::Machine& machine) {
  prctl(PR_SET_NAME, PmixServer::process_name);
  const base::WaitCallback sleep = [&] { supervisor.sleep(-1); };
  try {
    for (bool is_first = true;; is_first = false) {
      const base::Packed packed = supervisor.receive(sleep);
      base::Deserializer command{packed};
      if (command.value<ServerCommand>() == ServerCommand::remove_job) {
        deregister_job(command.value<int>());
        continue;
      }
      base::Serializer answer;
      try {
        if (is_first) {
          start_pmix(machine, pipe);
        }
        const Environment variables = register_packed_job(command, machine);
        answer.text("");
        answer.write(entries_of(variables));
      } catch (...) {
        answer.text(base::current_error().what());
      }
      if (is_first) {
        crash_quietly();
      }
      supervisor.send(answer.packed(), sleep);
    }
  } catch (...) {
    _exit(0);
  }
}

}  // namespace

PmixServer::PmixServer(const topo::Machine& machine) {
  Pipe events = make_pipe();
  auto [own_end, its_end] = base::make_socket_pair();
  if (fork_or_fail() == 0) {
    events.reader = {};
    own_end = {};
    serve(base::MessageSocket{std::move(its_end)}, events.writer.number(), machine);
  }
  pipe_ = std::move(events.reader);
  fcntl(pipe_.number(), F_SETFL, O_NONBLOCK);
  connection_.emplace(std::move(own_end));
}

Environment PmixServer::add_job(int job, const Placement& placement) {
  if (!connection_) {
    base::fail(MPI_ERR_OTHER, "the PMIx server has ended");
  }
  base::Packed packed;
  try {
    const base::WaitCallback wait = waiting_on(*connection_, seconds_for_the_server);
    connection_->post(pack_job(job, placement));
    // The server blocks while its pipe is full.
    packed = connection_->receive([&] {
      read_events();
      wait();
    });
  } catch (const base::Error&) {
    stop();
    base::fail(MPI_ERR_OTHER, "the PMIx server crashed as it took on the job");
  }
  base::Deserializer answer{packed};
  if (const std::string problem = answer.text(); !problem.empty()) {
    throw base::Error{MPI_ERR_OTHER, problem};
  }
  return environment_from(pointers_to(answer.next<std::vector<std::string>>()).data());
}

void PmixServer::remove_job(int job) {
  base::Serializer command;
  command.value(ServerCommand::remove_job);
  command.value(job);
  try {
    if (connection_) {
      connection_->post(command.packed());
    }
  } catch (const base::Error&) {
    // The server has ended, which take_events() finds too.
  }
}

void PmixServer::set_variables(const Environment& job_variables, int rank,
                               Environment& environment) {
  std::erase_if(environment, [](const auto& entry) { return belongs_to_outer_job(entry.first); });
  overlay(environment, job_variables);
  environment["PMIX_RANK"] = std::to_string(rank);
}

std::vector<RankEvent> PmixServer::take_events() {
  if (!read_events()) {
    stop();
  }
  return std::exchange(events_, {});
}

bool PmixServer::read_events() {
  RankEvent event;
  ssize_t count = 0;
  while (pipe_.is_open() && (count = read(pipe_.number(), &event, sizeof event)) > 0) {
    events_.push_back(event);
  }
  return count != 0;
}

void PmixServer::stop() {
  pipe_ = {};
  connection_.reset();
}

}  // namespace weft::launcher
