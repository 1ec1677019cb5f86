// Device messages in one copy, over an IPC mapping of the other side's buffer.
//
// The receiver normally pulls. When the two take turns on one GPU and the sender is likelier to
// have it, the receiver asks the sender to push instead, which saves a context switch.
#pragma once

#include <optional>

#include "base/async/completion.hpp"
#include "base/async/task.hpp"
#include "base/immovable.hpp"
#include "btl_cuda_ipc/control_channel.hpp"
#include "btl_cuda_ipc/copy_batcher.hpp"
#include "btl_cuda_ipc/ipc_export_cache.hpp"
#include "btl_cuda_ipc/ipc_import_cache.hpp"
#include "btl_cuda_ipc/peer_gpus.hpp"

namespace weft::btl_cuda_ipc {

// A sender's buffer, as its receiver is told of it.
struct Loan {
  // Only the sender makes sense of these addresses.
  struct Receipt {
    std::byte* address;
    gpu::Context* context;
    base::Completion* released;
  };

  IpcKey key;
  Receipt receipt;
  base::Nanoseconds resident_since;
};

class MappedPath : base::Immovable {
 public:
  MappedPath(const ControlChannel& control, IpcExportCache& exports, IpcImportCache& imports,
             PeerGpus& peer_gpus);

  // False if the payload cannot be exposed.
  bool send_rts(Peer peer, btl::Header header, const datatype::Buffer& payload,
                base::Completion& released);

  // The halves of send_rts() and get(), for a caller that carries the loan and ends it by itself.
  std::optional<Loan> lend(const datatype::Buffer& payload, base::Completion& released);
  base::Task<bool> get(Peer sender, const Loan& loan, datatype::Buffer destination);

 private:
  struct MappedHeader;
  struct PushHeader;
  struct PushedHeader;
  struct ReleaseHeader;
  class MappedPayload;

  void on_mapped(const MappedHeader& header, btl::Packet& packet);
  void on_push(const PushHeader& header, btl::Packet& packet);
  void on_pushed(const PushedHeader& header, btl::Packet& packet);
  void on_release(const ReleaseHeader& header, btl::Packet& packet);

  base::Task<bool> ask_for_push(Peer sender, const Loan& loan, const datatype::Buffer& destination);
  base::Task<> push(Peer receiver, PushHeader request);

  ControlChannel control_;
  IpcExportCache& exports_;
  IpcImportCache& imports_;
  PeerGpus& peer_gpus_;
  CopyBatcher copier_;
};

}  // namespace weft::btl_cuda_ipc
