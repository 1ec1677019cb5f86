// Reads the facts that UCX gives only as text for people.
#pragma once

#include <cstdio>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "btl_ucx/resources.hpp"

namespace weft::btl_ucx {

std::string text_printed_by(const std::function<void(std::FILE*)>& print);

// From the lines of ucp_ep_print_info that read like "#  lane[0]:  2:tcp/lo.0 md[1] -> ...".
std::vector<std::string> transports_of_lanes(std::string_view text);

// From the lines of ucp_context_print_info that read like "#  resource 1 : md 1 ... tcp/eth0".
std::vector<Resource> resources_listed_in(std::string_view text);

// From the same lines. There are none if UCX has an RDMA device, which it prefers.
std::vector<std::string> tcp_interfaces_in_use(std::string_view text);

}  // namespace weft::btl_ucx
