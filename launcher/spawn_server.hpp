// The socket on which mpirun takes its ranks' spawn requests, and their translation into Options.
#pragma once

#include <functional>
#include <string>

#include "base/os/descriptor.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/message_socket.hpp"
#include "base/pmix/spawn_request.hpp"
#include "launcher/cli/options.hpp"
#include "launcher/plan.hpp"

namespace weft::launcher {

// The server accepts processes of the same user only.
class SpawnServer {
 public:
  // Sets the variable that leads a rank here.
  void set_variables(Environment& environment) const;

  // Readable while a request waits.
  int descriptor() const { return listener_.number(); }

  // Serves one request, if any waits. An error of `start` goes back as a refusal.
  void serve_one(const std::function<base::SpawnAnswer(const base::SpawnRequest&)>& start) const;

  void close() { listener_ = {}; }

 private:
  base::SocketName name_ = base::random_socket_name();
  base::Descriptor listener_ = base::listen_locally(name_);
};

// Throws if the client is slow to send.
base::SpawnRequest receive_request(base::MessageSocket& client);

// A client that has gone gets no answer.
void send_answer(base::MessageSocket& client, const base::SpawnAnswer& answer);

// Spawned ranks are not bound, because the first job has been given all the cores.
Options options_for(const base::SpawnRequest& request);

// If `wanted` more processes do not fit this host's slots beside the `running` ones, and the first
// job was given other hosts too, a host list of all the free slots. Otherwise empty.
std::string spare_hosts(const Launch& first, int running, int wanted);

}  // namespace weft::launcher
