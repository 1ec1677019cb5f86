#include "datatype/fixture.hpp"

#include <sched.h>

#include <utility>

#include "base/async/completion.hpp"
#include "base/config/settings.hpp"
#include "datatype/kernels.hpp"

namespace weft::test {
namespace {

// A context that is given no kernels acts like one whose GPU was too full to load them.
gpu::KernelSet kernel_set(Kernels kernels) {
  return kernels == Kernels::loaded ? datatype::kernels()
                                    : gpu::KernelSet{datatype::kernels().image};
}

}  // namespace

DatatypeFixture::DatatypeFixture(Kernels kernels)
    : gpu_contexts_{base::Settings::defaults(), kernel_set(kernels), scheduler_} {}

void DatatypeFixture::run(base::Task<> task) {
  base::Completion completion;
  scheduler_.start(std::move(task), completion);
  while (!completion.done()) {
    if (scheduler_.run(base::Thread::user) == 0) {
      sched_yield();
    }
  }
  completion.throw_if_failed();
}

datatype::Buffer DatatypeFixture::buffer_of(const Memory& memory) {
  return buffer_of(memory, 0, static_cast<std::int64_t>(memory.size()), named(MPI_BYTE));
}

datatype::Buffer DatatypeFixture::buffer_of(const Memory& memory, std::int64_t origin,
                                            std::int64_t count, const datatype::Type& type) {
  datatype::Buffer buffer = type.buffer(datatype::displaced(memory.data(), origin), count);
  buffer.device = gpu_contexts_.context_of(memory.data());
  buffer.pinned = memory.kind() == MemoryKind::pinned;
  return buffer;
}

std::vector<MemoryKind> places() {
  if (device_count() == 0) {
    return {MemoryKind::host};
  }
  return {MemoryKind::host, MemoryKind::pinned, MemoryKind::device};
}

datatype::SharedType committed(datatype::TypeMap map) {
  auto type = std::make_shared<datatype::Type>(std::move(map), datatype::Contents{});
  type->commit();
  return type;
}

}  // namespace weft::test
