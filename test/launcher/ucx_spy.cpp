// Wraps UCX, and prints the first network device of each start. UCX itself is kept to the loopback
// interface. With SPY_PRETENDS, it then claims to be using that first device. It also claims the
// RDMA port that SPY_PORT names, the version in SPY_VERSION, and with SPY_CUDA that it takes device
// memory. Between a test's own namespaces, SPY_LINK names the link to keep to.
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
  const char* link = std::getenv("SPY_LINK");
  real(ucp_config_modify, "ucp_config_modify")(loopback, "NET_DEVICES", link ? link : "lo");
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
  if (const char* port = std::getenv("SPY_PORT")) {
    std::fprintf(stream, "#      resource 8  :  md 8  dev 8  flags -- rc_mlx5/%s\n", port);
  }
}

// UCX would warn of a variable for a NIC that is only claimed.
ucs_status_t ucp_worker_create(ucp_context_h context, const ucp_worker_params_t* params,
                               ucp_worker_h* worker_p) {
  unsetenv("UCX_RC_TIMEOUT");
  return real(ucp_worker_create, "ucp_worker_create")(context, params, worker_p);
}

ucs_status_t ucp_context_query(ucp_context_h context_p, ucp_context_attr_t* attr) {
  const ucs_status_t status = real(ucp_context_query, "ucp_context_query")(context_p, attr);
  if (std::getenv("SPY_CUDA") != nullptr) {
    attr->memory_types |= UCS_BIT(UCS_MEMORY_TYPE_CUDA);
  }
  return status;
}

const char* ucp_get_version_string() {
  const char* version = std::getenv("SPY_VERSION");
  return version != nullptr ? version : real(ucp_get_version_string, "ucp_get_version_string")();
}

#pragma GCC visibility pop
