// A UCP context with its one worker.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/config/settings.hpp"
#include "base/immovable.hpp"
#include "btl_ucx/library.hpp"
#include "btl_ucx/resources.hpp"
#include "datatype/buffer.hpp"

namespace weft::btl_ucx {

// Whether UCX may start a transfer from or to device memory now. UCX would call CUDA at both ends,
// even at one with host memory. It does so with the engine's lock, so a call stuck behind a stream
// that is blocked on a wait would keep that stream from being released.
bool may_call_cuda(std::size_t bytes, bool peer_may_have_stream_wait = false);

class Worker : base::Immovable {
 public:
  Worker(const base::Settings& settings, int expected_peers,
         std::span<const std::string> preferred_ports);
  ~Worker();

  const Library& ucx() const { return ucx_; }
  ucp_context_h context() const { return context_.get(); }
  ucp_worker_h handle() const { return worker_.get(); }
  std::vector<std::byte> address() const;

  bool supports_cuda() const { return supports_cuda_; }
  bool supports_rma() const { return supports_rma_; }

  // The interfaces over which other nodes are reached, if that is by TCP.
  const std::vector<std::string>& tcp_interfaces() const { return tcp_interfaces_; }

  std::vector<Resource> resources() const;

  // A UCX without CUDA would dereference a device pointer. One whose peer has such a pointer finds
  // no protocol, and never ends the transfer.
  bool can_address(const datatype::Buffer& buffer, bool peer_supports_cuda) const {
    return buffer.device == nullptr ? buffer.contiguous()
                                    : can_address_on_device(buffer, peer_supports_cuda);
  }

  // Returns nothing if there are events to take first, and -1 if no thread was expected to sleep.
  std::optional<int> arm() const;

  // Throws "UCX cannot <action>: ..." unless the status is UCS_OK.
  void check(ucs_status_t status, std::string_view action) const;

 private:
  void open_context(int expected_peers, std::span<const std::string> preferred_ports);
  void open_worker();
  bool chooses_rma() const;
  bool can_address_on_device(const datatype::Buffer& buffer, bool peer_supports_cuda) const;

  Library ucx_;
  std::unique_ptr<ucp_context, decltype(Library::cleanup)> context_;
  std::unique_ptr<ucp_worker, decltype(Library::worker_destroy)> worker_;
  std::string rma_setting_;
  bool has_doorbell_;
  bool supports_rma_ = false;
  bool supports_cuda_ = false;
  std::vector<std::string> tcp_interfaces_;
  mutable std::set<const gpu::Context*> devices_;  // Those whose memory UCX may have been given.
  int event_descriptor_ = -1;
};

}  // namespace weft::btl_ucx
