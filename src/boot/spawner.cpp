#include "boot/spawner.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <utility>

#include "base/error.hpp"
#include "boot/own_mpirun.hpp"
#include "boot/pmix_client.hpp"
#include "boot/port.hpp"

namespace weft::boot {
namespace {

base::SpawnRequest leading_to(const Port& port, base::SpawnRequest request) {
  request.variables.push_back(
      base::format("{}={}", base::parent_port_variable, port.name().text()));
  return request;
}

}  // namespace

Spawner::Spawner(std::optional<base::SocketName> desk, PmixClient* launcher,
                 std::function<void(int)> on_failure)
    : desk_{desk}, launcher_{launcher}, on_failure_{std::move(on_failure)} {}

Spawner::~Spawner() = default;

base::Conversation Spawner::spawn(base::SpawnRequest request, const base::Pause& pause) {
  Call call;
  if (desk_) {
    call = spawn_at_desk(*desk_, request, pause);
  } else if (launcher_ != nullptr) {
    call = spawn_through_pmix(request, pause);
  }
  return call ? std::move(*call) : spawn_by_itself(request, pause);
}

// If the children fail before they call, mpirun ends this job too.
Spawner::Call Spawner::spawn_at_desk(const base::SocketName& desk, base::SpawnRequest& request,
                                     const base::Pause& pause) {
  base::Descriptor socket = base::connect_locally(desk);
  if (!socket.is_open() || !base::leads_to_same_user(socket)) {
    base::fail(MPI_ERR_SPAWN, "mpirun has gone, or runs as another user than this rank");
  }
  Port port;
  base::Conversation line{std::move(socket)};
  line.say(leading_to(port, request).pack());
  const auto answer = base::SpawnAnswer::unpack(line.hear(pause));
  if (answer.kind == base::SpawnAnswer::Kind::refused) {
    throw base::Error{MPI_ERR_SPAWN, answer.text};
  }
  if (answer.kind == base::SpawnAnswer::Kind::started) {
    return port.accept(pause);
  }
  if (!request.names_hosts()) {
    request.programs.front().hosts = answer.text;
  }
  return std::nullopt;
}

Spawner::Call Spawner::spawn_through_pmix(const base::SpawnRequest& request,
                                          const base::Pause& pause) {
  Port port;
  port.open_to_other_hosts();
  const std::optional<std::string> job = launcher_->spawn(leading_to(port, request), pause);
  if (!job) {
    return std::nullopt;
  }
  return port.accept([&] {
    if (PmixClient::has_seen_end_of(*job)) {
      base::fail(MPI_ERR_SPAWN, "the new job ended before it had passed MPI_Init");
    }
    pause();
  });
}

base::Conversation Spawner::spawn_by_itself(const base::SpawnRequest& request,
                                            const base::Pause& pause) {
  Port port;
  if (request.names_hosts()) {
    port.open_to_other_hosts();
  }
  if (!desk_ && launcher_ == nullptr) {
    // Where Yama restricts it, this lets our descendants copy large messages straight from us.
    prctl(PR_SET_PTRACER, static_cast<unsigned long>(getpid()), 0UL, 0UL, 0UL);
  }
  std::list<OwnMpirun> starting;
  OwnMpirun& mpirun = starting.emplace_back(leading_to(port, request));
  base::Conversation call = port.accept([&] {
    mpirun.check_on_start();
    pause();
  });
  mpirun.adopt_children(on_failure_);
  own_mpiruns_.remove_if([](OwnMpirun& earlier) { return earlier.has_ended(); });
  own_mpiruns_.splice(own_mpiruns_.end(), starting);
  return call;
}

}  // namespace weft::boot
