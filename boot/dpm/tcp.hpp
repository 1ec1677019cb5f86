// The TCP sockets by which ports reach other hosts. None of them blocks, and each outlasts an
// outage of WEFT_NETWORK_TIMEOUT and notices a silent host within about twice that time.
#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <vector>

#include "base/os/descriptor.hpp"

namespace weft::boot {

// The IPv4 addresses of this host's running interfaces, other than loopback.
std::vector<in_addr_t> own_addresses();

// Throws MPI_ERR_PORT if the number is taken or the address is not this host's.
base::Descriptor listen_on_tcp(in_addr_t address, std::uint16_t tcp_port);
std::uint16_t tcp_port_of(const base::Descriptor& listener);

// Within a host TCP cannot tell which user is at the other end, so these two keep to other hosts.
// They return a descriptor that is not open if there is no such connection.
base::Descriptor accept_from_other_host(const base::Descriptor& listener);
base::Descriptor start_connecting(in_addr_t address, std::uint16_t tcp_port);

// For a connection that stays idle from now on, which then notices a silent host soon after
// WEFT_NETWORK_TIMEOUT. It does nothing to a socket of another kind.
void time_out_by_keepalive(int socket);

}  // namespace weft::boot
