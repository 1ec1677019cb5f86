// Stands in front of UCX, and prints the first network device of each start. UCX itself is kept to
// the loopback interface. With SPY_PRETENDS, it then claims to be using that first device.
#include <dlfcn.h>
#include <ucp/api/ucp.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

namespace {

std::string& first_device() {
  static std::string name;
  return name;
}

template <class Function>
Function* real(Function* /*own*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

#pragma GCC visibility push(default)

ucs_status_t ucp_config_modify(ucp_config_t* config, const char* name, const char* value) {
  if (std::string_view{name} == "NET_DEVICES") {
    const std::string_view list = value;
    first_device() = list.substr(0, list.find(','));
  }
  return real(ucp_config_modify, "ucp_config_modify")(config, name, value);
}

ucs_status_t ucp_init_version(unsigned api_major_version, unsigned api_minor_version,
                              const ucp_params_t* params, const ucp_config_t* config,
                              ucp_context_h* context_p) {
  std::fprintf(stderr, "%s\n", config == nullptr ? "as it is" : first_device().c_str());
  ucp_config_t* loopback = nullptr;
  if (ucp_config_read(nullptr, nullptr, &loopback) != UCS_OK) {
    return UCS_ERR_IO_ERROR;
  }
  real(ucp_config_modify, "ucp_config_modify")(loopback, "NET_DEVICES", "lo");
  const ucs_status_t status = real(ucp_init_version, "ucp_init_version")(
      api_major_version, api_minor_version, params, loopback, context_p);
  ucp_config_release(loopback);
  return status;
}

void ucp_context_print_info(ucp_context_h context, FILE* stream) {
  real(ucp_context_print_info, "ucp_context_print_info")(context, stream);
  if (std::getenv("SPY_PRETENDS") != nullptr) {
    std::fprintf(stream, "#      resource 9  :  md 9  dev 9  flags -- rc_mlx5/%s\n",
                 first_device().c_str());
  }
}

#pragma GCC visibility pop
