// Chooses how a copy that involves a GPU is made: by a copy engine, by a kernel, or in stages.
#include "datatype/copy/copy.hpp"

#include <utility>

#include "datatype/copy/device_pack.hpp"
#include "datatype/copy/pipeline.hpp"
#include "datatype/copy/scratch.hpp"
#include "datatype/layout.hpp"
#include "gpu/context.hpp"

namespace weft::datatype {
namespace {

bool is_pinned_span(const Buffer& buffer) {
  return buffer.pinned && buffer.is_host_span();
}

bool kernels_reach_both(const Buffer& to, const Buffer& from) {
  return to.device != nullptr && to.device == from.device && to.device->has_kernels();
}

// Whether one stream can make the copy with no memory in between.
bool is_direct(const Buffer& to, const Buffer& from) {
  if (to.device == nullptr) {
    return from.device != nullptr && is_pinned_span(to);
  }
  if (from.device == nullptr) {
    return is_pinned_span(from);
  }
  if (to.contiguous() && from.contiguous()) {
    return to.device == from.device;
  }
  return (to.contiguous() || from.contiguous()) && kernels_reach_both(to, from);
}

gpu::Stream& stream_for(const Buffer& to, const Buffer& from) {
  if (to.device == nullptr) {
    return from.device->stream(gpu::StreamKind::to_host);
  }
  return to.device->stream(from.device == nullptr ? gpu::StreamKind::from_host
                                                  : gpu::StreamKind::on_device);
}

bool involves_layout(const Buffer& to, const Buffer& from) {
  return from.bytes != 0 && !(to.contiguous() && from.contiguous());
}

base::Task<> copy_staged(Buffer to, Buffer from) {
  const Buffer& on_device = from.device != nullptr ? from : to;
  const Scratch stage = kernels_reach_both(to, from) ? Scratch::like(on_device, from.bytes)
                                                     : Scratch::on_host_for(on_device, from.bytes);
  base::Task<> first_leg = copy(stage.buffer(), from);
  co_await first_leg;
  base::Task<> second_leg = copy(to, stage.buffer());
  co_await second_leg;
}

}  // namespace

bool can_enqueue_copy(const Buffer& to, const Buffer& from) {
  return is_direct(to, from) && !(involves_layout(to, from) && DevicePack{to, from}.needs_table());
}

gpu::Stream& enqueue_copy(const Buffer& to, const Buffer& from) {
  gpu::Stream& stream = stream_for(to, from);
  if (from.bytes == 0) {
    return stream;
  }
  if (involves_layout(to, from)) {
    DevicePack{to, from}.enqueue(stream);
  } else if (from.device == nullptr) {
    stream.upload(to.address, from.address, from.bytes);
  } else {
    stream.copy(to.address, from.address, from.bytes);
  }
  return stream;
}

base::Task<> copy(Buffer to, Buffer from) {
  if (from.bytes == 0 || (to.device == nullptr && from.device == nullptr)) {
    copy_on_host(to, from);
    co_return;
  }
  to = simplified(std::move(to));
  from = simplified(std::move(from));
  gpu::Stream& stream = stream_for(to, from);
  if (can_enqueue_copy(to, from)) {
    co_await enqueue_copy(to, from).finish();
  } else if (is_direct(to, from)) {
    const DevicePack pack{to, from};
    co_await pack.run_with_table(stream);
  } else {
    const auto step = [&](std::size_t offset, std::size_t bytes) {
      return copy_staged(to.slice(offset, bytes), from.slice(offset, bytes));
    };
    const std::size_t chunk = kernels_reach_both(to, from) ? device_chunk_bytes : host_chunk_bytes;
    co_await in_chunks(stream.context().scheduler(), from.bytes, chunk, step);
  }
}

base::Task<> write_bytes(Buffer to, base::Bytes from) {
  if (to.device == nullptr) {
    copy_on_host(to, Buffer::on_host(from));
  } else if (!from.empty()) {
    const Scratch staging = Scratch::on_host_for(to, from.size());
    base::copy_bytes(staging.buffer().address, from);
    co_await copy(to, staging.buffer());
  }
}

base::Task<base::Bytes> bytes_on_host(const Buffer& data, Scratch& staging) {
  if (data.is_host_span() || data.bytes == 0) {
    co_return data.span();
  }
  staging = Scratch::on_host_for(data, data.bytes);
  co_await copy(staging.buffer(), data);
  co_return staging.buffer().span();
}

}  // namespace weft::datatype
