#include "mpi/rma/creation.hpp"

#include <sys/sysinfo.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/async/first_error.hpp"
#include "base/error.hpp"
#include "base/os/memcheck.hpp"
#include "coll/values.hpp"
#include "mpi/comm/constructors.hpp"
#include "runtime/engine.hpp"
#include "runtime/transports.hpp"

namespace weft::rma {
namespace {

// Exchanged first, so that the first rank of each node can make a segment.
struct SizeRequest {
  std::size_t bytes;
  std::int64_t unit;
  std::size_t alignment;
  bool allows_gaps;
  bool asks_for_network_atomics;
};

// Exchanged once each rank has mapped the segment.
struct RegionInfo {
  std::byte* address;
  std::size_t offset;  // In the segment, if it is there.
  bool on_device;
  std::optional<btl::MemoryKey> device_key;
};

template <class Value>
struct Outcome {
  Value value;
  int error;
};

// The OS overcommits shared memory, and would kill a rank that touched too much without saying why.
void check_fits_node(std::size_t bytes) {
  struct sysinfo node {};
  if (sysinfo(&node) == 0 && bytes / node.mem_unit > node.totalram + node.totalswap) {
    base::fail(MPI_ERR_NO_MEM, "a window of {} bytes is larger than this node's memory", bytes);
  }
}

class WindowSetup : base::Immovable {
 public:
  WindowSetup(mpi::Communicator& communicator, const CreateArgs& create_args)
      : communicator_{communicator},
        engine_{communicator.engine()},
        create_args_{create_args},
        window_info_{.flavor = create_args.flavor} {}

  base::Task<WindowInfo> run(const Hints& hints) {
    size_requests_ = co_await from_all([&] { return make_size_request(hints); });
    const auto keys = co_await from_all([this] { return make_segment(); });
    const auto region_infos =
        co_await from_all([&] { return map_segment(keys[local_ranks_.front()]); });
    list_targets(region_infos);
    if (wants_rdma()) {
      co_await share_rdma_keys();
    }
    co_return std::move(window_info_);
  }

 private:
  bool allocates() const {
    return create_args_.flavor == MPI_WIN_FLAVOR_ALLOCATE ||
           create_args_.flavor == MPI_WIN_FLAVOR_SHARED;
  }

  // What `step` returns on each rank. It throws on all if it does on any.
  template <class Step, class Value = std::invoke_result_t<Step>>
  base::Task<std::vector<Value>> from_all(Step step) {
    Outcome<Value> own{};
    base::FirstError failure;
    failure.attempt_now([&] { own.value = step(); });
    own.error = failure.error() != nullptr ? failure.error()->code() : MPI_SUCCESS;
    const auto outcomes = co_await coll::allgather_values(mpi::blocking_call(communicator_), own);
    failure.throw_if_any();
    std::vector<Value> values;
    values.reserve(outcomes.size());
    for (const Outcome<Value>& outcome : outcomes) {
      if (outcome.error != MPI_SUCCESS) {
        base::fail(outcome.error, "rank {} could not make its part of the window", values.size());
      }
      values.push_back(outcome.value);
    }
    co_return values;
  }

  SizeRequest make_size_request(const Hints& hints) {
    if (create_args_.unit <= 0) {
      base::fail(MPI_ERR_DISP, "disp_unit is {}, and must be positive", create_args_.unit);
    }
    if (allocates() && create_args_.bytes >= 0) {
      check_fits_node(create_args_.bytes);
    } else {
      window_info_.own = checked_memory(engine_, create_args_.address, create_args_.bytes);
    }
    find_local_ranks();
    return {.bytes = static_cast<std::size_t>(create_args_.bytes),
            .unit = create_args_.unit,
            .alignment = hints.alignment(),
            .allows_gaps = create_args_.flavor != MPI_WIN_FLAVOR_SHARED || hints.allows_gaps(),
            .asks_for_network_atomics = hints.asks_for_network_atomics()};
  }

  // Without shared memory each rank acts as if it had a node to itself, as far as MPI allows.
  void find_local_ranks() {
    const bool is_shared = create_args_.flavor == MPI_WIN_FLAVOR_SHARED;
    const bool shares = is_shared || engine_.settings().uses_shared_memory();
    for (int rank = 0; rank < communicator_.size(); ++rank) {
      if (rank == communicator_.rank() ||
          (shares && engine_.job().shares_memory_with(communicator_.group().members()[rank]))) {
        local_ranks_.push_back(rank);
      } else if (is_shared) {
        base::fail(MPI_ERR_RMA_SHARED,
                   "rank {} shares no memory with this one; split the communicator with "
                   "MPI_COMM_TYPE_SHARED",
                   rank);
      }
    }
  }

  std::size_t controls_bytes() const {
    return base::round_up(local_ranks_.size() * sizeof(Control), base::page_bytes());
  }

  // Where an empty part would lie among gaps, there is another rank's part or no memory at all.
  bool has_address(int rank) const {
    return size_requests_[rank].bytes != 0 || create_args_.flavor != MPI_WIN_FLAVOR_SHARED ||
           !has_gaps_;
  }

  // The segment has a Control for each local rank, and then their memory if the window allocates
  // it. Parts lie on pages of their own, near their owners, unless they must be contiguous.
  void plan_segment() {
    const std::size_t page = base::page_bytes();
    has_gaps_ = std::ranges::all_of(size_requests_, &SizeRequest::allows_gaps);
    segment_bytes_ = controls_bytes();
    if (!allocates()) {
      return;
    }
    for (const int rank : local_ranks_) {
      const SizeRequest& size_request = size_requests_[rank];
      const std::size_t slack =
          has_gaps_ && size_request.alignment > page ? size_request.alignment : 0;
      if (rank == communicator_.rank()) {
        own_offset_ = segment_bytes_;
        own_alignment_ = std::max<std::size_t>(slack, 1);
      }
      segment_bytes_ +=
          has_gaps_ ? base::round_up(size_request.bytes + slack, page) : size_request.bytes;
    }
    check_fits_node(segment_bytes_);
  }

  base::SegmentKey make_segment() {
    plan_segment();
    if (local_ranks_.size() == 1) {
      window_info_.segment = base::Mapping::anonymous(segment_bytes_);
    } else if (local_ranks_.front() == communicator_.rank()) {
      window_info_.segment =
          segment_.emplace(engine_.descriptors(), segment_bytes_).map(0, segment_bytes_);
      segment_->reserve(0, controls_bytes());
      return segment_->key();
    }
    return {};
  }

  // A shared window's pages are left to the ranks that first touch them, which programs count on.
  template <class Segment>
  void reserve_own_part(const Segment& segment) const {
    if (create_args_.flavor == MPI_WIN_FLAVOR_ALLOCATE && create_args_.bytes != 0) {
      segment.reserve(own_offset_, create_args_.bytes);
    }
  }

  RegionInfo map_segment(const base::SegmentKey& key) {
    std::optional<base::PeerSegment> theirs;
    if (local_ranks_.front() != communicator_.rank()) {
      window_info_.segment = theirs.emplace(key).map(0, segment_bytes_);
    }
    datatype::Buffer& own = window_info_.own;
    if (allocates() && has_address(communicator_.rank())) {
      const std::uintptr_t start = datatype::address_bits(window_info_.segment.data());
      own_offset_ = base::round_up(start + own_offset_, own_alignment_) - start;
      own = datatype::Buffer::on_host(
          window_info_.segment.bytes().subspan(own_offset_, create_args_.bytes));
    }
    if (theirs) {
      reserve_own_part(*theirs);
    } else if (segment_) {
      reserve_own_part(*segment_);
    }
    RegionInfo region_info{
        .address = own.address, .offset = own_offset_, .on_device = own.device != nullptr};
    if (region_info.on_device && local_ranks_.size() > 1 && maps_device_memory()) {
      region_info.device_key = expose(own);
    }
    return region_info;
  }

  // Peers map the window at their first access, so the key must last as long as the window.
  std::optional<btl::MemoryKey> expose(const datatype::Buffer& own) {
    btl::DeviceIpc* memory = engine_.transports().device_ipc();
    const std::optional<btl::MemoryKey> key = memory->expose(own, btl::MapPolicy::regardless);
    if (key) {
      window_info_.exposure = {memory,
                               [key = *key](btl::DeviceIpc* owner) { owner->release(key); }};
    }
    return key;
  }

  bool maps_device_memory() const {
    btl::DeviceIpc* memory = engine_.transports().device_ipc();
    return memory != nullptr && memory->serves(engine_.job().self());
  }

  void list_targets(const std::vector<RegionInfo>& region_infos) {
    std::vector<Target>& targets = window_info_.targets;
    targets.reserve(region_infos.size());
    for (std::size_t rank = 0; rank < region_infos.size(); ++rank) {
      targets.push_back({.bytes = size_requests_[rank].bytes,
                         .unit = size_requests_[rank].unit,
                         .address = region_infos[rank].address,
                         .on_device = region_infos[rank].on_device});
    }
    auto* control = reinterpret_cast<Control*>(window_info_.segment.data());
    for (const int rank : local_ranks_) {
      const RegionInfo& region_info = region_infos[rank];
      targets[rank].control = control++;
      if (allocates()) {
        targets[rank].mapped =
            has_address(rank) ? window_info_.segment.data() + region_info.offset : nullptr;
      } else if (rank == communicator_.rank() && !region_info.on_device) {
        targets[rank].mapped = region_info.address;
      } else if (region_info.device_key && maps_device_memory()) {
        window_info_.device_keys.emplace(rank, *region_info.device_key);
      }
    }
  }

  // Every rank gives the same answer, whether or not its own network has RDMA.
  bool wants_rdma() const {
    return std::cmp_less(local_ranks_.size(), communicator_.size()) &&
           create_args_.flavor != MPI_WIN_FLAVOR_DYNAMIC && engine_.settings().rma_ucx != "never";
  }

  base::Task<> share_rdma_keys() {
    btl::Rdma* rdma = engine_.transports().rdma();
    const datatype::Buffer& own = window_info_.own;
    if (rdma != nullptr && own.bytes != 0 && own.device == nullptr) {
      window_info_.registration = rdma->expose(own.span());
      base::mark_initialized(own.span());
    }
    const bool is_ready = rdma != nullptr && (own.bytes == 0 || window_info_.registration);
    const std::vector<char> ready = co_await from_all([=] { return static_cast<char>(is_ready); });
    if (std::ranges::count(ready, 1) == 0) {
      co_return;
    }
    const base::Bytes key =
        window_info_.registration ? window_info_.registration->key() : base::Bytes{};
    auto gathering = coll::allgather_lists(mpi::blocking_call(communicator_),
                                           std::vector<std::byte>{key.begin(), key.end()});
    auto keys = co_await gathering;
    if (rdma != nullptr) {
      window_info_.rdma_keys = std::move(keys);
    }
    window_info_.network_atomics =
        std::ranges::count(ready, 0) == 0 &&
        std::ranges::all_of(size_requests_, &SizeRequest::asks_for_network_atomics);
  }

  mpi::Communicator& communicator_;
  runtime::Engine& engine_;
  CreateArgs create_args_;
  WindowInfo window_info_;
  std::vector<int> local_ranks_;  // The ranks that share the segment, this one among them.
  std::vector<SizeRequest> size_requests_;
  std::optional<base::SharedSegment> segment_;
  bool has_gaps_ = false;
  std::size_t segment_bytes_ = 0;
  std::size_t own_offset_ = 0;
  std::size_t own_alignment_ = 1;
};

}  // namespace

datatype::Buffer checked_memory(runtime::Engine& engine, void* address, std::int64_t bytes) {
  if (bytes < 0) {
    base::fail(MPI_ERR_SIZE, "size is {}, and must not be negative", bytes);
  }
  if (address == nullptr && bytes != 0) {
    base::fail(MPI_ERR_BASE, "base is a null pointer, but size is {}", bytes);
  }
  return {.address = static_cast<std::byte*>(address),
          .bytes = static_cast<std::size_t>(bytes),
          .device = bytes == 0 ? nullptr : engine.gpu_contexts().context_of(address, bytes)};
}

base::Task<WindowInfo> agree_on_window_info(mpi::Communicator& communicator, CreateArgs create_args,
                                            const Hints& hints) {
  WindowSetup setup{communicator, create_args};
  co_return co_await setup.run(hints);
}

}  // namespace weft::rma
