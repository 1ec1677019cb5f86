#include "mpi/stream/operation.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/slow_path.hpp"
#include "datatype/copy/flat_layout.hpp"
#include "gpu/context.hpp"
#include "gpu/pending_stream_wait.hpp"
#include "mpi/stream/script.hpp"
#include "runtime/engine.hpp"

namespace weft::stream {
namespace {

BlockTable table_of(std::span<const datatype::FlatBlock> blocks, Staging& staging) {
  const base::Bytes bytes = std::as_bytes(blocks);
  BlockTable table{staging.pinned_block(bytes.size()), staging.device_block(bytes.size()),
                   bytes.size()};
  base::copy_bytes(table.pinned.get(), bytes);
  return table;
}

Crossing crossing_with_layout(const StandIn& buffer, bool is_download, Staging& staging) {
  const datatype::LayoutSlice slice = datatype::layout_slice_of(buffer.original);
  const std::vector<datatype::FlatBlock> blocks = datatype::flatten(slice.blocks);
  Crossing crossing{.run = {.bytes = buffer.original.bytes},
                    .layout = std::make_unique<datatype::InlinePack>()};
  crossing.layout->args = datatype::pack_args(slice, datatype::alignment_bits_of(slice.blocks),
                                              buffer.on_host.address, is_download);
  if (blocks.size() <= datatype::most_inline_blocks) {
    std::ranges::copy(blocks, std::begin(crossing.layout->blocks));
  } else {
    crossing.table = table_of(blocks, staging);
  }
  return crossing;
}

}  // namespace

Operation::Operation(mpi::Communicator& comm, const std::shared_ptr<Script>& in_script)
    : communicator{comm},
      script{in_script},
      staging{in_script->staging()},
      call{comm.engine().progress().wait_tracker().call()} {}

StandIn Operation::stand_in_for(const datatype::Buffer& buffer) {
  if (buffer.device == nullptr) {
    return {buffer, buffer};
  }
  const gpu::Context& context = staging->context();
  if (buffer.device->device() != context.device()) {
    base::fail(MPI_ERR_BUFFER, "the buffer is on GPU {}, but the stream is on GPU {}",
               buffer.device->device(), context.device());
  }
  if (buffer.bytes >= base::smallest_notable_bytes) {
    base::announce(base::SlowPath::relayed_enqueue,
                   "{} bytes of device data go through host memory, because {} is an enqueued call",
                   buffer.bytes, call);
  }
  return {buffer, {.address = stage(buffer.bytes), .bytes = buffer.bytes}};
}

void Operation::reads(const StandIn& buffer) {
  add_crossing(buffer, true);
}

void Operation::writes(const StandIn& buffer) {
  add_crossing(buffer, false);
}

void Operation::receives(const StandIn& buffer) {
  writes(buffer);
  if (!uploads.empty()) {
    arrived_ = new (stage(sizeof *arrived_)) std::size_t;
    uploads.back().run.arrived = arrived_;
  }
}

void Operation::give_back_blocks() {
  if (const std::shared_ptr<Script> owner = script.lock()) {
    for (gpu::Block& block : std::exchange(blocks_, {})) {
      owner->give_back(std::move(block));
    }
  }
}

base::Task<> Operation::perform(std::shared_ptr<Operation> operation) {
  const gpu::PendingStreamWait::Upcoming upcoming_wait;
  pml::Request& outcome = operation->outcome;
  outcome.reset();
  outcome.status = {};
  try {
    base::Task<> working = operation->work(outcome.status);
    co_await working;
  } catch (...) {
    outcome.set_error(base::current_error());
  }
  if (operation->arrived_ != nullptr) {
    *operation->arrived_ = outcome.status.bytes;
  }
  outcome.finish();
}

std::byte* Operation::stage(std::size_t bytes) {
  return blocks_.emplace_back(script.lock()->take_block(bytes)).get();
}

void Operation::add_crossing(const StandIn& buffer, bool is_download) {
  if (buffer.original.device == nullptr || buffer.original.bytes == 0) {
    return;
  }
  const StandIn simple{datatype::simplified(buffer.original), buffer.on_host};
  std::vector<Crossing>& crossings = is_download ? downloads : uploads;
  if (!simple.original.contiguous()) {
    crossings.push_back(crossing_with_layout(simple, is_download, *staging));
    return;
  }
  const datatype::Buffer& to = is_download ? simple.on_host : simple.original;
  const datatype::Buffer& from = is_download ? simple.original : simple.on_host;
  crossings.push_back({.run = {to.address, from.address, to.bytes}});
}

}  // namespace weft::stream
