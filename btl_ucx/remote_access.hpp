// UCX's RMA and atomics, on the endpoints that carry the packets.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "base/immovable.hpp"
#include "btl/rdma.hpp"
#include "btl_ucx/endpoint.hpp"

namespace weft::btl_ucx {

// Destroy it after its registrations and regions.
class RemoteAccess final : public btl::Rdma, base::Immovable {
 public:
  RemoteAccess(WorkerState& state, std::function<Endpoint&(btl::Peer)> endpoint_to)
      : state_{state}, endpoint_to_{std::move(endpoint_to)} {}

  std::unique_ptr<btl::Registration> expose(base::MutableBytes memory) override;
  std::unique_ptr<btl::RemoteRegion> unpack_rkey(btl::Peer owner, base::Bytes key) override;

 private:
  WorkerState& state_;
  std::function<Endpoint&(btl::Peer)> endpoint_to_;
};

}  // namespace weft::btl_ucx
