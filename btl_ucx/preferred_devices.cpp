#include "btl_ucx/preferred_devices.hpp"

#include <net/if.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "base/text.hpp"
#include "btl_ucx/info_parser.hpp"

namespace weft::btl_ucx {
namespace {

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
