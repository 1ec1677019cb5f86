// The allocations of ours that peers may have mapped.
//
// Opening a handle takes 130 us, so importers keep their mappings. But freed memory stays held
// until they close it, and only the exporter can see that it has been freed. So the exporter
// decides when each mapping goes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "btl_cuda_ipc/control_channel.hpp"
#include "btl_cuda_ipc/ipc_key.hpp"
#include "datatype/buffer.hpp"

namespace weft::gpu {
class Driver;
struct Allocation;
}  // namespace weft::gpu

namespace weft::btl_cuda_ipc {

class IpcExportCache : base::Immovable {
 public:
  IpcExportCache(const ControlChannel& control, std::size_t cache_limit);

  // Empty unless the buffer is contiguous and lies in one allocation that has an IPC handle.
  std::optional<IpcKey> expose(const datatype::Buffer& buffer);

  // Counts a use of this device buffer's allocation, and says whether it has been used often enough
  // to be mapped for the sake of small data.
  bool worth_mapping(const datatype::Buffer& buffer);

 private:
  struct Export {
    IpcKey key;
    const std::byte* start;
    base::Nanoseconds last_use = 0;
    std::vector<Peer> importers;
  };
  using Table = std::map<std::uint64_t, Export>;

  Export* add(const gpu::Allocation& allocation, const gpu::Context& context);
  void withdraw_freed(const gpu::Driver& driver);
  void make_room(std::size_t bytes);
  Table::iterator withdraw(Table::iterator entry);
  void on_opened(const OpenedHeader& header, btl::Packet& packet);

  ControlChannel control_;
  std::size_t cache_limit_;
  std::size_t exported_bytes_ = 0;
  base::Nanoseconds last_sweep_ = 0;
  Table exports_;
  std::unordered_map<std::uint64_t, std::uint64_t> uses_;  // By buffer id, exported or not.
};

}  // namespace weft::btl_cuda_ipc
