// TCP sockets over IPv4, none of which blocks.
#pragma once

#include <netinet/in.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/os/descriptor.hpp"
#include "base/os/keepalive.hpp"

namespace weft::base {

struct SocketOption {
  int level;
  int name;
  int value;
};

std::vector<SocketOption> keepalive_options(const Keepalive& keepalive);

// This host's addresses other than loopback: on these interfaces, or else on all that are up.
std::vector<in_addr_t> own_addresses(std::optional<std::span<const std::string>> interfaces = {});

inline sockaddr_in tcp_address(in_addr_t address, in_port_t tcp_port = 0) {
  return {.sin_family = AF_INET, .sin_port = htons(tcp_port), .sin_addr = {address}};
}

// Fills in the port if that is 0. Accepted sockets inherit the options. Throws `error_class` if the
// port is taken or the address is not this host's.
Descriptor listen_on_tcp(sockaddr_in& address, int error_class,
                         std::span<const SocketOption> options = {});

// The descriptor is not open if the connection has failed at once.
Descriptor start_connecting(const sockaddr_in& address, std::span<const SocketOption> options);

}  // namespace weft::base
