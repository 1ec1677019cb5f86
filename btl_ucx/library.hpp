// UCX's functions, loaded when a job first needs them. So a job on one node pays nothing for UCX
// and gets none of its memory hooks, and one build of Weft works with any later UCX.
#pragma once

#include <ucp/api/ucp.h>

#include <string>

#include "base/os/dynamic_library.hpp"

namespace weft::btl_ucx {

// The oldest UCX that has all that we use.
inline constexpr unsigned api_major = 1;
inline constexpr unsigned api_minor = 13;

class Library {
 public:
  // With an empty path it takes the UCX that the program has loaded, or else the one of the build,
  // or else the system's. It is never unloaded, because its hooks stay in the C library.
  explicit Library(const std::string& path);

 private:
  base::DynamicLibrary::Symbol find(const char* name) const;

  base::DynamicLibrary library_;

 public:
  decltype(&ucs_status_string) status_string = find("ucs_status_string");
  decltype(&ucp_get_version) get_version = find("ucp_get_version");
  decltype(&ucp_get_version_string) get_version_string = find("ucp_get_version_string");
  decltype(&ucp_config_read) config_read = find("ucp_config_read");
  decltype(&ucp_config_modify) config_modify = find("ucp_config_modify");
  decltype(&ucp_config_print) config_print = find("ucp_config_print");
  decltype(&ucp_config_release) config_release = find("ucp_config_release");
  decltype(&ucp_init_version) init_version = find("ucp_init_version");
  decltype(&ucp_cleanup) cleanup = find("ucp_cleanup");
  decltype(&ucp_context_query) context_query = find("ucp_context_query");
  decltype(&ucp_context_print_info) context_print_info = find("ucp_context_print_info");

  decltype(&ucp_worker_create) worker_create = find("ucp_worker_create");
  decltype(&ucp_worker_destroy) worker_destroy = find("ucp_worker_destroy");
  decltype(&ucp_worker_query) worker_query = find("ucp_worker_query");
  decltype(&ucp_worker_release_address) worker_release_address = find("ucp_worker_release_address");
  decltype(&ucp_worker_progress) worker_progress = find("ucp_worker_progress");
  decltype(&ucp_worker_get_efd) worker_get_efd = find("ucp_worker_get_efd");
  decltype(&ucp_worker_arm) worker_arm = find("ucp_worker_arm");
  decltype(&ucp_worker_flush_nbx) worker_flush = find("ucp_worker_flush_nbx");
  decltype(&ucp_worker_set_am_recv_handler) set_am_handler = find("ucp_worker_set_am_recv_handler");

  decltype(&ucp_ep_create) ep_create = find("ucp_ep_create");
  decltype(&ucp_ep_close_nbx) ep_close = find("ucp_ep_close_nbx");
  decltype(&ucp_ep_print_info) ep_print_info = find("ucp_ep_print_info");

  decltype(&ucp_am_send_nbx) am_send = find("ucp_am_send_nbx");
  decltype(&ucp_am_recv_data_nbx) am_receive_data = find("ucp_am_recv_data_nbx");
  decltype(&ucp_am_data_release) am_data_release = find("ucp_am_data_release");
  decltype(&ucp_request_free) request_free = find("ucp_request_free");

  decltype(&ucp_mem_map) mem_map = find("ucp_mem_map");
  decltype(&ucp_mem_unmap) mem_unmap = find("ucp_mem_unmap");
  decltype(&ucp_rkey_pack) rkey_pack = find("ucp_rkey_pack");
  decltype(&ucp_rkey_buffer_release) rkey_buffer_release = find("ucp_rkey_buffer_release");
  decltype(&ucp_ep_rkey_unpack) rkey_unpack = find("ucp_ep_rkey_unpack");
  decltype(&ucp_rkey_destroy) rkey_destroy = find("ucp_rkey_destroy");
  decltype(&ucp_put_nbx) put = find("ucp_put_nbx");
  decltype(&ucp_get_nbx) get = find("ucp_get_nbx");
  decltype(&ucp_atomic_op_nbx) atomic = find("ucp_atomic_op_nbx");
  decltype(&ucp_ep_flush_nbx) ep_flush = find("ucp_ep_flush_nbx");
};

}  // namespace weft::btl_ucx
