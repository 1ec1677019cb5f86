// Where the leaders of two groups find each other, whoever started them.
//
// A port listens on a Unix socket for this host, and on TCP for others. The port sends a client its
// identity, the client answers with the secret, and the port replies when it accepts that client.
// On this host the OS also checks that both are the same user.
#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <list>
#include <optional>

#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "base/os/descriptor.hpp"
#include "base/os/message_socket.hpp"
#include "boot/dpm/port_name.hpp"

namespace weft::boot {

class Port : base::Immovable {
 public:
  // Open to this host only.
  Port();

  // This changes the name. By default the port listens on every address, and the OS picks a number.
  void open_to_other_hosts(in_addr_t address = INADDR_ANY, std::uint16_t tcp_port = 0);

  const PortName& name() const { return name_; }

  // Waits for the next client that gives the secret.
  base::MessageSocket accept(const base::WaitCallback& on_wait);

 private:
  struct Client {
    base::MessageSocket connection;
    base::Nanoseconds accepted_at;
  };

  enum class AuthState { pending, accepted, rejected };

  std::optional<base::MessageSocket> try_accept();
  void send_identity(base::Descriptor socket);
  AuthState auth_state_of(Client& client) const;

  PortName name_;
  base::Descriptor local_listener_;
  base::Descriptor tcp_listener_;
  std::list<Client> clients_;
};

// Returns once the port's owner has accepted. Throws MPI_ERR_PORT if the port is closed, or closes.
base::MessageSocket connect_to_port(const PortName& name, const base::WaitCallback& on_wait);

}  // namespace weft::boot
