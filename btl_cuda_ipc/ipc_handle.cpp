#include "btl_cuda_ipc/ipc_handle.hpp"

#include <fcntl.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>

#include "base/error.hpp"
#include "gpu/context.hpp"
#include "gpu/cuda/driver.hpp"
#include "gpu/virtual_memory.hpp"

namespace weft::btl_cuda_ipc {
namespace {

std::optional<VmmHandle> describe_mappings(std::span<const gpu::ExportUnit> units) {
  VmmHandle handle{};
  std::size_t runs = 0;
  for (const gpu::ExportUnit& unit : units) {
    if (runs == 0 || handle.runs[runs - 1].bytes != unit.bytes) {
      if (runs == handle.runs.size()) {
        return std::nullopt;
      }
      handle.runs[runs++].bytes = unit.bytes;
    }
    ++handle.runs[runs - 1].count;
  }
  return handle;
}

ExportedHandle export_legacy(const gpu::ExportUnit& unit, const gpu::Driver& driver) {
  LegacyHandle legacy{.start = reinterpret_cast<std::uintptr_t>(unit.start), .bytes = unit.bytes};
  driver.ipc_get_handle(&legacy.handle, unit.start);
  return {.handle = legacy};
}

ExportedHandle export_vmm(std::span<const gpu::ExportUnit> units, const gpu::Driver& driver) {
  ExportedHandle exported{.handle = describe_mappings(units).value()};
  for (const gpu::ExportUnit& unit : units) {
    exported.descriptors.push_back(gpu::export_mapping(driver, unit.start));
  }
  return exported;
}

ExportedHandle export_pool(const gpu::ExportUnit& unit, const gpu::Driver& driver) {
  ExportedHandle exported{.handle = PoolHandle{}};
  int number = -1;
  driver.pool_export(&number, unit.pool, gpu::cu::HandleType::descriptor, 0);
  exported.descriptors.emplace_back(number);
  fcntl(number, F_SETFD, FD_CLOEXEC);
  driver.pool_export_pointer(&exported.handle.pool.pointer, unit.start);
  return exported;
}

btl::IpcMapping open_legacy(const LegacyHandle& legacy, const gpu::Context& context) {
  void* start = nullptr;
  context.driver().ipc_open_handle(&start, legacy.handle, gpu::cu::ipc_lazy_enable_peer_access);
  return {static_cast<std::byte*>(start), [&context](std::byte* opened) {
            context.clean_up([&] { context.driver().ipc_close_handle(opened); });
          }};
}

btl::IpcMapping open_vmm(const VmmHandle& vmm, const gpu::Context& context) {
  std::vector<base::Descriptor> descriptors;
  std::vector<gpu::VirtualMemory::Segment> segments;
  base::DescriptorKey next = vmm.first;
  for (const VmmHandle::Run& run : vmm.runs) {
    for (std::size_t index = 0; index < run.count; ++index, ++next.secret) {
      if (!descriptors.emplace_back(base::try_to_fetch_descriptor(next)).is_open()) {
        return nullptr;
      }
      segments.push_back({descriptors.back().number(), run.bytes});
    }
  }
  const auto memory = std::make_shared<gpu::VirtualMemory>(
      gpu::VirtualMemory::import(context.driver(), context.device(), segments));
  return {memory, memory->bytes().data()};
}

// An imported pool answers a new pointer with the address of a stale one that it still holds. So
// each allocation has an imported pool of its own.
struct PoolImport : base::Immovable {
  explicit PoolImport(const gpu::Context& importer) : context{importer} {}

  ~PoolImport() {
    const gpu::Driver& driver = context.driver();
    context.clean_up([&] {
      // cuMemFree would wait for the program's kernels, and so would a free on the default stream.
      gpu::cu::Stream stream = nullptr;
      if (start != nullptr) {
        driver.stream_create(&stream, gpu::cu::stream_non_blocking, 0);
        driver.pool_free.attempt(start, stream);
        driver.stream_destroy.attempt(stream);
      }
      if (pool != nullptr) {
        driver.pool_destroy.attempt(pool);
      }
    });
  }

  const gpu::Context& context;
  gpu::cu::MemoryPool pool = nullptr;
  void* start = nullptr;
};

btl::IpcMapping open_pool(const IpcKey& key, const gpu::Context& context) {
  const base::Descriptor descriptor = base::try_to_fetch_descriptor(key.handle.pool.pool);
  if (!descriptor.is_open()) {
    return nullptr;
  }
  const gpu::Driver& driver = context.driver();
  const auto import = std::make_shared<PoolImport>(context);
  driver.pool_import(&import->pool, descriptor.number(), gpu::cu::HandleType::descriptor, 0);
  if (key.gpu != context.uuid()) {
    const gpu::cu::Access access{.location = {.ordinal = context.device()}};
    driver.pool_set_access(import->pool, &access, 1);
  }
  driver.pool_import_pointer(&import->start, import->pool, &key.handle.pool.pointer);
  return {import, static_cast<std::byte*>(import->start)};
}

}  // namespace

bool fits_one_handle(std::span<const gpu::ExportUnit> units) {
  return units.size() <= std::numeric_limits<std::uint16_t>::max() &&
         describe_mappings(units).has_value();
}

ExportedHandle export_handle(std::span<const gpu::ExportUnit> units, const gpu::Context& context) {
  const gpu::ContextGuard context_guard{context};
  if (units.front().kind == gpu::HandleKind::legacy) {
    return export_legacy(units.front(), context.driver());
  }
  if (units.front().kind == gpu::HandleKind::pool) {
    return export_pool(units.front(), context.driver());
  }
  return export_vmm(units, context.driver());
}

btl::IpcMapping open_handle(const IpcKey& key, const gpu::Context& context) {
  const gpu::ContextGuard context_guard{context};
  if (key.kind == gpu::HandleKind::legacy) {
    return open_legacy(key.handle.legacy, context);
  }
  if (key.kind == gpu::HandleKind::pool) {
    return open_pool(key, context);
  }
  return open_vmm(key.handle.vmm, context);
}

}  // namespace weft::btl_cuda_ipc
