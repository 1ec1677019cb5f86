#include "btl_cuda_ipc/cuda_ipc_transport.hpp"

#include <string_view>

namespace weft::btl_cuda_ipc {
namespace {

constexpr std::string_view modex_key = "cuda_ipc";

// Programs count on a send this small not waiting for its receive, whatever the standard says.
constexpr std::size_t always_buffered_bytes = 4 * base::kibibyte;

}  // namespace

CudaIpcTransport::CudaIpcTransport(const base::Settings& settings, const ControlChannel& control,
                                   boot::PeerTable& peer_table, base::DescriptorServer& server,
                                   bool has_gpus)
    : settings_{settings},
      peer_table_{peer_table},
      exports_{control, settings.gpu_ipc_cache_limit},
      imports_{control},
      peer_gpus_{control},
      mapped_{control, exports_, imports_, peer_gpus_},
      staged_{control, server, peer_gpus_, mapped_} {
  if (has_gpus && settings.gpu_ipc) {
    peer_table.modex_put(modex_key, base::bytes_of(true));
  }
}

bool CudaIpcTransport::send_rts(Peer peer, btl::Header header, const datatype::Buffer& payload,
                                btl::AllowedMemory allowed_memory, base::Completion& released) {
  const auto stage = [&](bool with_direct_copy) {
    return staged_.send_rts(peer, header, payload, with_direct_copy, released);
  };
  if (allowed_memory == btl::AllowedMemory::host_memory || !settings_.gpu_ipc) {
    return stage(false);
  }
  const bool is_time_sliced = peer_gpus_.is_time_sliced_with(peer, *payload.device);
  const std::size_t stage_limit =
      is_time_sliced ? settings_.gpu_stage_limit_sliced : settings_.gpu_stage_limit_concurrent;
  if (payload.bytes > stage_limit) {
    return mapped_.send_rts(peer, header, payload, released) || stage(false);
  }
  const bool mapping_pays =
      (!is_time_sliced || staged_.is_backed_up(peer)) && worth_mapping(payload);

  // With every slot taken, the smallest messages are left to the pml, which can still buffer them.
  return stage(mapping_pays) || (payload.bytes > always_buffered_bytes &&
                                 mapped_.send_rts(peer, header, payload, released));
}

void CudaIpcTransport::forget(Peer peer) {
  imports_.forget(peer);
  staged_.forget(peer);
}

bool CudaIpcTransport::serves(Peer peer) {
  return peer_table_.modex_get(peer, modex_key).has_value();
}

std::optional<btl::MemoryKey> CudaIpcTransport::expose(const datatype::Buffer& buffer) {
  const std::optional<IpcKey> key = exports_.expose(buffer);
  if (!key) {
    return std::nullopt;
  }
  static_assert(sizeof(btl::MemoryKey) == sizeof(IpcKey));
  return base::read_as<btl::MemoryKey>(base::bytes_of(*key));
}

bool CudaIpcTransport::worth_mapping(const datatype::Buffer& buffer) {
  return exports_.worth_mapping(buffer);
}

btl::IpcMapping CudaIpcTransport::attach(Peer owner, const btl::MemoryKey& key,
                                         gpu::Context& context) {
  return imports_.attach(owner, base::read_as<IpcKey>(base::bytes_of(key)), context);
}

}  // namespace weft::btl_cuda_ipc
