// The driver calls that export and map each kind of handle. They may run on the driver thread.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/os/descriptor.hpp"
#include "btl/device_ipc.hpp"
#include "btl_cuda_ipc/ipc_key.hpp"
#include "gpu/allocation.hpp"

namespace weft::btl_cuda_ipc {

// A handle that lacks only the key of its first descriptor.
struct ExportedHandle {
  IpcKey::Handle handle;
  std::vector<base::Descriptor> descriptors;
};

// Whether one handle can describe these consecutive units.
bool fits_one_handle(std::span<const gpu::ExportUnit> units);

// Throws if the driver refuses.
ExportedHandle export_handle(std::span<const gpu::ExportUnit> units, const gpu::Context& context);

// The start of the exported memory, which is unmapped as soon as the pointer ends. For a legacy
// handle that waits for the program's kernels. Null if the exporter has withdrawn its descriptors;
// throws if the driver refuses.
btl::IpcMapping open_handle(const IpcKey& key, const gpu::Context& context);

}  // namespace weft::btl_cuda_ipc
