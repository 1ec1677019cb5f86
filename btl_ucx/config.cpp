#include "btl_ucx/config.hpp"

#include <net/if.h>
#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <string>

#include "base/text.hpp"
#include "btl_ucx/info_parser.hpp"

namespace weft::btl_ucx {
namespace {

// A NIC repeats a packet seven times at most, after a pause of 4.096 us times a power of two. The
// pause also delays recovery from one lost packet, so it is the shortest that spans the outage, but
// no shorter than UCX's default.
double rdma_retransmit_seconds(double outage_seconds) {
  constexpr int retries = 7;
  double seconds = 4.096e-6 * (1 << 18);
  while (seconds * retries < outage_seconds) {
    seconds *= 2;
  }
  return seconds;
}

// Devices may also be named in a ucx.conf, which shows only in the configuration.
bool user_has_chosen(const Library& ucx, const ucp_config_t* config) {
  constexpr std::array variables{"UCX_NET_DEVICES", "UCX_MAX_RNDV_RAILS", "UCX_MAX_EAGER_RAILS"};
  const std::string text = text_printed_by(
      [&](std::FILE* stream) { ucx.config_print(config, stream, "", UCS_CONFIG_PRINT_CONFIG); });
  return text.find("UCX_NET_DEVICES=all\n") == std::string::npos ||
         std::ranges::any_of(variables, [](const char* name) { return std::getenv(name); });
}

// The interfaces stay in, for peers that only TCP reaches.
std::string device_list(std::span<const std::string> ports) {
  std::string list;
  for (const std::string& port : ports) {
    list += port + ',';
  }
  const std::unique_ptr<struct if_nameindex, decltype(&if_freenameindex)> interfaces{
      if_nameindex(), if_freenameindex};
  for (const auto* entry = interfaces.get(); entry != nullptr && entry->if_index != 0; ++entry) {
    list += base::format("{},", entry->if_name);
  }
  list.pop_back();
  return list;
}

}  // namespace

void add_timeouts(DefaultVariables& variables, std::span<const Resource> resources,
                  base::Keepalive keepalive) {
  for (const Resource& resource : resources) {
    const std::string& transport = resource.transport;
    if (transport == "tcp" && std::getenv("UCX_TCP_KEEPIDLE") == nullptr) {
      // UCX converts to clock ticks and back, and then drops the fraction.
      variables.add("UCX_TCP_KEEPINTVL", base::format("{}.1s", keepalive.interval_seconds));
      variables.add("UCX_TCP_KEEPCNT", std::to_string(keepalive.probes));
    } else if (transport.starts_with("rc_") || transport.starts_with("dc_")) {
      variables.add("UCX_RC_TIMEOUT",
                    base::format("{:.2f}s", rdma_retransmit_seconds(keepalive.outage_seconds)));
    } else if (transport.starts_with("ud_")) {
      // UD's acknowledgements are sent by software, so a short limit would end a busy peer.
      constexpr int default_seconds = 30;
      const int seconds = std::max(keepalive.retransmitting_seconds(), default_seconds);
      variables.add("UCX_UD_TIMEOUT", base::format("{}s", seconds));
    }
  }
}

ucp_context_h open_context_on(const Library& ucx, const ucp_params_t& parameters,
                              std::span<const std::string> ports) {
  ucp_config_t* config = nullptr;
  if (ports.empty() || ucx.config_read(nullptr, nullptr, &config) != UCS_OK) {
    return nullptr;
  }
  const std::unique_ptr<ucp_config_t, decltype(ucx.config_release)> owner{config,
                                                                          ucx.config_release};
  // UCX would warn of each interface that is down.
  ucp_context_h context = nullptr;
  if (user_has_chosen(ucx, config) ||
      ucx.config_modify(config, "NET_DEVICES", device_list(ports).c_str()) != UCS_OK ||
      ucx.config_modify(config, "WARN_INVALID_CONFIG", "n") != UCS_OK ||
      ucx.init_version(api_major, api_minor, &parameters, config, &context) != UCS_OK) {
    return nullptr;
  }
  // A container may list a NIC that it cannot open, which must not leave the rank with TCP alone.
  std::unique_ptr<ucp_context, decltype(ucx.cleanup)> opened{context, ucx.cleanup};
  const std::vector<Resource> resources = resources_listed_in(
      text_printed_by([&](std::FILE* stream) { ucx.context_print_info(context, stream); }));
  const auto is_in_use = [&](const std::string& port) {
    return std::ranges::find(resources, port, &Resource::device) != resources.end();
  };
  return std::ranges::all_of(ports, is_in_use) ? opened.release() : nullptr;
}

}  // namespace weft::btl_ucx
