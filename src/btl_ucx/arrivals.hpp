// The receiving side: takes active messages from UCX's callback, and delivers them in order.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/block_pool.hpp"
#include "base/immovable.hpp"
#include "boot/directory.hpp"
#include "btl/packet.hpp"
#include "btl_ucx/endpoint.hpp"
#include "btl_ucx/operations.hpp"
#include "btl_ucx/wire.hpp"
#include "btl_ucx/worker.hpp"

namespace weft::btl_ucx {

// Gives back to UCX a payload, or the descriptor of a rendezvous, which completes its sender.
struct ReleaseData {
  const Worker* worker;
  void operator()(void* data) const { worker->ucx().am_data_release(worker->handle(), data); }
};

using HeldData = std::unique_ptr<void, ReleaseData>;

class Arrivals : base::Immovable {
 public:
  // It is called once for each peer, before that one's first packet is delivered.
  using ConnectBack = std::function<const Endpoint&(btl::Peer)>;

  Arrivals(const Worker& worker, Operations& operations, boot::Directory& directory,
           const btl::Dispatcher& dispatcher, ConnectBack connect_back);
  ~Arrivals();

  bool empty() const { return fresh_.empty(); }

  // Runs the worker, delivers what has come, and returns how many things happened.
  int progress();

 private:
  struct Arrival;

  struct Source {
    const Endpoint* endpoint = nullptr;  // Null until its greeting has come.
    std::uint32_t next_number = 0;
    std::unordered_map<std::uint32_t, std::unique_ptr<Arrival>> early;
  };

  static ucs_status_t on_message(void* self, const void* header, std::size_t header_bytes,
                                 void* data, std::size_t data_bytes,
                                 const ucp_am_recv_param_t* parameters) noexcept;

  bool deliver_in_place(const Prefix& prefix, base::Bytes header, base::Bytes payload) noexcept;
  int deliver_queued();
  void take(std::unique_ptr<Arrival> arrival);
  void deliver_next(Source& source, Arrival& arrival);

  const Worker& worker_;
  Operations& operations_;
  boot::Directory& directory_;
  const btl::Dispatcher& dispatcher_;
  ConnectBack connect_back_;

  std::vector<std::unique_ptr<Arrival>> fresh_;
  std::unordered_map<SenderId, Source> sources_;

  bool may_deliver_in_place_ = false;
  std::exception_ptr failure_;  // Of a delivery in place, which must not unwind through UCX.
};

}  // namespace weft::btl_ucx
