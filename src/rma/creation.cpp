#include "rma/creation.hpp"

#include <sys/sysinfo.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/failure.hpp"
#include "base/memcheck.hpp"
#include "coll/values.hpp"
#include "runtime/constructors.hpp"
#include "runtime/engine.hpp"
#include "runtime/transports.hpp"

namespace weft::rma {
namespace {

// First each rank says what it wants, so that the first rank of each node can make a segment.
struct Wish {
  std::size_t bytes;
  std::int64_t unit;
  std::size_t alignment;
  bool allows_gaps;
  bool asks_for_network_atomics;
};

// When it has mapped that, it says what it has.
struct Holding {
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

// Pages of shared memory are promised without limit, and a rank that touched too many would be
// killed with no word of why.
void check_fits_node(std::size_t bytes) {
  struct sysinfo node {};
  if (sysinfo(&node) == 0 && bytes / node.mem_unit > node.totalram + node.totalswap) {
    base::fail(MPI_ERR_NO_MEM, "a window of {} bytes is larger than this node's memory", bytes);
  }
}

class Negotiation : base::Immovable {
 public:
  Negotiation(runtime::Communicator& communicator, const Proposal& proposal)
      : communicator_{communicator},
        engine_{communicator.engine()},
        proposal_{proposal},
        territory_{.flavor = proposal.flavor} {}

  base::Task<Territory> run(const Hints& hints) {
    wishes_ = co_await from_all([&] { return make_wish(hints); });
    const auto keys = co_await from_all([this] { return make_segment(); });
    const auto holdings = co_await from_all([&] { return settle(keys[neighbours_.front()]); });
    list_targets(holdings);
    if (wants_rdma()) {
      co_await share_rdma_keys();
    }
    co_return std::move(territory_);
  }

 private:
  bool allocates() const {
    return proposal_.flavor == MPI_WIN_FLAVOR_ALLOCATE || proposal_.flavor == MPI_WIN_FLAVOR_SHARED;
  }

  // What `step` returns on each rank. It throws on all if it does on any.
  template <class Step, class Value = std::invoke_result_t<Step>>
  base::Task<std::vector<Value>> from_all(Step step) {
    Outcome<Value> own{};
    base::Failure failure;
    failure.attempt_now([&] { own.value = step(); });
    own.error = failure.error() != nullptr ? failure.error()->code() : MPI_SUCCESS;
    const auto outcomes =
        co_await coll::allgather_values(runtime::blocking_call(communicator_), own);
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

  Wish make_wish(const Hints& hints) {
    if (proposal_.unit <= 0) {
      base::fail(MPI_ERR_DISP, "disp_unit is {}, and must be positive", proposal_.unit);
    }
    if (allocates() && proposal_.bytes >= 0) {
      check_fits_node(proposal_.bytes);
    } else {
      territory_.own = checked_memory(engine_, proposal_.address, proposal_.bytes);
    }
    find_neighbours();
    return {.bytes = static_cast<std::size_t>(proposal_.bytes),
            .unit = proposal_.unit,
            .alignment = hints.alignment(),
            .allows_gaps = proposal_.flavor != MPI_WIN_FLAVOR_SHARED || hints.allows_gaps(),
            .asks_for_network_atomics = hints.asks_for_network_atomics()};
  }

  // With WEFT_BTL=ucx each rank acts as if it had a node to itself, as far as MPI allows.
  void find_neighbours() {
    const bool is_shared = proposal_.flavor == MPI_WIN_FLAVOR_SHARED;
    const bool shares = is_shared || engine_.settings().btl != "ucx";
    for (int rank = 0; rank < communicator_.size(); ++rank) {
      if (rank == communicator_.rank() ||
          (shares && engine_.job().shares_memory_with(communicator_.group().members()[rank]))) {
        neighbours_.push_back(rank);
      } else if (is_shared) {
        base::fail(MPI_ERR_RMA_SHARED,
                   "rank {} shares no memory with this one; split the communicator with "
                   "MPI_COMM_TYPE_SHARED",
                   rank);
      }
    }
  }

  std::size_t controls_bytes() const {
    return base::round_up(neighbours_.size() * sizeof(Control), base::page_bytes());
  }

  // Where an empty part would lie among gaps, there is another rank's part or no memory at all.
  bool has_address(int rank) const {
    return wishes_[rank].bytes != 0 || proposal_.flavor != MPI_WIN_FLAVOR_SHARED || !has_gaps_;
  }

  // The segment has a Control for each neighbour, and then their memory if the window allocates it.
  // Parts lie on pages of their own, near their owners, unless they must be contiguous.
  void plan_segment() {
    const std::size_t page = base::page_bytes();
    has_gaps_ = std::ranges::all_of(wishes_, &Wish::allows_gaps);
    segment_bytes_ = controls_bytes();
    if (!allocates()) {
      return;
    }
    for (const int rank : neighbours_) {
      const Wish& wish = wishes_[rank];
      const std::size_t slack = has_gaps_ && wish.alignment > page ? wish.alignment : 0;
      if (rank == communicator_.rank()) {
        own_offset_ = segment_bytes_;
        own_alignment_ = std::max<std::size_t>(slack, 1);
      }
      segment_bytes_ += has_gaps_ ? base::round_up(wish.bytes + slack, page) : wish.bytes;
    }
    check_fits_node(segment_bytes_);
  }

  base::SegmentKey make_segment() {
    plan_segment();
    if (neighbours_.size() == 1) {
      territory_.segment = base::Mapping::anonymous(segment_bytes_);
    } else if (neighbours_.front() == communicator_.rank()) {
      territory_.segment =
          segment_.emplace(engine_.descriptors(), segment_bytes_).map(0, segment_bytes_);
      segment_->reserve(0, controls_bytes());
      return segment_->key();
    }
    return {};
  }

  // A shared window's pages are left to the ranks that first touch them, which programs count on.
  template <class Segment>
  void reserve_own_part(const Segment& segment) const {
    if (proposal_.flavor == MPI_WIN_FLAVOR_ALLOCATE && proposal_.bytes != 0) {
      segment.reserve(own_offset_, proposal_.bytes);
    }
  }

  Holding settle(const base::SegmentKey& key) {
    std::optional<base::PeerSegment> theirs;
    if (neighbours_.front() != communicator_.rank()) {
      territory_.segment = theirs.emplace(key).map(0, segment_bytes_);
    }
    datatype::Buffer& own = territory_.own;
    if (allocates() && has_address(communicator_.rank())) {
      const std::uintptr_t start = datatype::address_bits(territory_.segment.data());
      own_offset_ = base::round_up(start + own_offset_, own_alignment_) - start;
      own = datatype::Buffer::on_host(
          territory_.segment.bytes().subspan(own_offset_, proposal_.bytes));
    }
    if (theirs) {
      reserve_own_part(*theirs);
    } else if (segment_) {
      reserve_own_part(*segment_);
    }
    Holding holding{
        .address = own.address, .offset = own_offset_, .on_device = own.device != nullptr};
    if (holding.on_device && neighbours_.size() > 1 && maps_device_memory()) {
      holding.device_key = engine_.transports().remote_memory()->expose(own);
    }
    return holding;
  }

  bool maps_device_memory() const {
    btl::RemoteMemory* memory = engine_.transports().remote_memory();
    return memory != nullptr && memory->serves(engine_.job().self());
  }

  void list_targets(const std::vector<Holding>& holdings) {
    std::vector<Target>& targets = territory_.targets;
    targets.reserve(holdings.size());
    for (std::size_t rank = 0; rank < holdings.size(); ++rank) {
      targets.push_back({.bytes = wishes_[rank].bytes,
                         .unit = wishes_[rank].unit,
                         .address = holdings[rank].address,
                         .on_device = holdings[rank].on_device});
    }
    auto* control = reinterpret_cast<Control*>(territory_.segment.data());
    for (const int rank : neighbours_) {
      const Holding& holding = holdings[rank];
      targets[rank].control = control++;
      if (allocates()) {
        targets[rank].mapped =
            has_address(rank) ? territory_.segment.data() + holding.offset : nullptr;
      } else if (rank == communicator_.rank() && !holding.on_device) {
        targets[rank].mapped = holding.address;
      } else if (holding.device_key && maps_device_memory()) {
        territory_.device_keys.emplace(rank, *holding.device_key);
      }
    }
  }

  // Every rank gives the same answer, whether or not its own network has RDMA.
  bool wants_rdma() const {
    return std::cmp_less(neighbours_.size(), communicator_.size()) &&
           proposal_.flavor != MPI_WIN_FLAVOR_DYNAMIC && engine_.settings().rma_ucx != "never";
  }

  base::Task<> share_rdma_keys() {
    btl::Rdma* rdma = engine_.transports().rdma();
    const datatype::Buffer& own = territory_.own;
    if (rdma != nullptr && own.bytes != 0 && own.device == nullptr) {
      territory_.registration = rdma->expose(own.span());
      base::mark_initialized(own.span());
    }
    const bool is_ready = rdma != nullptr && (own.bytes == 0 || territory_.registration);
    const std::vector<char> ready = co_await from_all([=] { return static_cast<char>(is_ready); });
    if (std::ranges::count(ready, 1) == 0) {
      co_return;
    }
    const base::Bytes key =
        territory_.registration ? territory_.registration->key() : base::Bytes{};
    auto gathering = coll::allgather_lists(runtime::blocking_call(communicator_),
                                           std::vector<std::byte>{key.begin(), key.end()});
    auto keys = co_await gathering;
    if (rdma != nullptr) {
      territory_.rdma_keys = std::move(keys);
    }
    territory_.network_atomics = std::ranges::count(ready, 0) == 0 &&
                                 std::ranges::all_of(wishes_, &Wish::asks_for_network_atomics);
  }

  runtime::Communicator& communicator_;
  runtime::Engine& engine_;
  Proposal proposal_;
  Territory territory_;
  std::vector<int> neighbours_;  // The ranks that share the segment, this one among them.
  std::vector<Wish> wishes_;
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
          .device = bytes == 0 ? nullptr : engine.gpus().context_of(address, bytes)};
}

base::Task<Territory> agree_on_territory(runtime::Communicator& communicator, Proposal proposal,
                                         const Hints& hints) {
  Negotiation negotiation{communicator, proposal};
  co_return co_await negotiation.run(hints);
}

}  // namespace weft::rma
