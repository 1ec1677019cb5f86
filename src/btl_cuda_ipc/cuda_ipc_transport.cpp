#include "btl_cuda_ipc/cuda_ipc_transport.hpp"

#include <string_view>

namespace weft::btl_cuda_ipc {
namespace {

constexpr std::string_view card_key = "cuda_ipc";

// Programs count on a send this small not waiting for its receive, whatever the standard says.
constexpr std::size_t always_buffered_bytes = 4 * base::kibibyte;

}  // namespace

CudaIpcTransport::CudaIpcTransport(const base::Settings& settings, const Carrier& carrier,
                                   boot::Directory& directory, base::DescriptorServer& server,
                                   bool has_gpus)
    : settings_{settings},
      directory_{directory},
      exports_{carrier, settings.gpu_ipc_cache_limit},
      imports_{carrier},
      peer_gpus_{carrier},
      mapped_{carrier, exports_, imports_, peer_gpus_},
      staged_{carrier, server, peer_gpus_, mapped_} {
  if (has_gpus && settings.gpu_ipc) {
    directory.publish(card_key, base::bytes_of(true));
  }
}

bool CudaIpcTransport::offer(Peer peer, btl::Header header, const datatype::Buffer& payload,
                             btl::Via via, base::Completion& released) {
  const auto stage = [&](bool with_shortcut) {
    return staged_.offer(peer, header, payload, with_shortcut, released);
  };
  if (via == btl::Via::host_memory || !settings_.gpu_ipc) {
    return stage(false);
  }
  const bool take_turns = peer_gpus_.take_turns(peer, *payload.device);
  const std::size_t stage_limit =
      take_turns ? settings_.gpu_stage_limit_sliced : settings_.gpu_stage_limit_concurrent;
  if (payload.bytes > stage_limit) {
    return mapped_.offer(peer, header, payload, released) || stage(false);
  }
  const bool mapping_pays = (!take_turns || staged_.is_backed_up(peer)) && is_familiar(payload);

  // With every slot taken, the smallest messages are left to the pml, which can still buffer them.
  return stage(mapping_pays) ||
         (payload.bytes > always_buffered_bytes && mapped_.offer(peer, header, payload, released));
}

void CudaIpcTransport::forget(Peer peer) {
  imports_.forget(peer);
  staged_.forget(peer);
}

bool CudaIpcTransport::serves(Peer peer) {
  return directory_.card_of(peer, card_key).has_value();
}

std::optional<btl::MemoryKey> CudaIpcTransport::expose(const datatype::Buffer& buffer) {
  const std::optional<IpcKey> key = exports_.expose(buffer);
  if (!key) {
    return std::nullopt;
  }
  static_assert(sizeof(btl::MemoryKey) == sizeof(IpcKey));
  return base::read_as<btl::MemoryKey>(base::bytes_of(*key));
}

bool CudaIpcTransport::is_familiar(const datatype::Buffer& buffer) {
  return settings_.gpu_ipc_cache_limit != 0 && familiarity_.note_use(buffer);
}

btl::Attachment CudaIpcTransport::attach(Peer owner, const btl::MemoryKey& key,
                                         gpu::Context& context) {
  return imports_.attach(owner, base::read_as<IpcKey>(base::bytes_of(key)), context);
}

}  // namespace weft::btl_cuda_ipc
