// The transport for device memory between the processes of a node.
#pragma once

#include <cstddef>
#include <optional>

#include "base/descriptor_server.hpp"
#include "base/settings.hpp"
#include "boot/directory.hpp"
#include "btl/remote_memory.hpp"
#include "btl/transport.hpp"
#include "btl_cuda_ipc/carrier.hpp"
#include "btl_cuda_ipc/exports.hpp"
#include "btl_cuda_ipc/familiarity.hpp"
#include "btl_cuda_ipc/imports.hpp"
#include "btl_cuda_ipc/mapped_path.hpp"
#include "btl_cuda_ipc/peer_gpus.hpp"
#include "btl_cuda_ipc/staged_path.hpp"

namespace weft::btl_cuda_ipc {

// A process without a GPU has one too, to receive what its peers stage.
// Destroy it after its offers, and before the carrier and the GPU contexts.
class CudaIpcTransport final : public btl::BulkTransport, public btl::RemoteMemory {
 public:
  // Publishes this process's card.
  CudaIpcTransport(const base::Settings& settings, const Carrier& carrier,
                   boot::Directory& directory, base::DescriptorServer& server, bool has_gpus);

  bool offer(Peer peer, btl::Header header, const datatype::Buffer& payload, btl::Via via,
             base::Completion& released) override;

  bool serves(Peer peer) override;
  std::optional<btl::MemoryKey> expose(const datatype::Buffer& buffer) override;
  bool is_familiar(const datatype::Buffer& buffer) override;
  btl::Attachment attach(Peer owner, const btl::MemoryKey& key, gpu::Context& context) override;

  // Lets go of a peer's device and pinned memory, which would outlive that process otherwise.
  void forget(Peer peer);

 private:
  const base::Settings& settings_;
  boot::Directory& directory_;
  Exports exports_;
  Imports imports_;
  PeerGpus peer_gpus_;
  Familiarity familiarity_;
  MappedPath mapped_;
  StagedPath staged_;
};

}  // namespace weft::btl_cuda_ipc
