// An MPI window. window.cpp has its life, accesses.cpp its puts, gets and updates, and epochs.cpp
// its synchronisation. A call that waits releases the engine's lock.
#pragma once

#include <mpi.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/immovable.hpp"
#include "base/ref.hpp"
#include "datatype/type.hpp"
#include "pml/progress.hpp"
#include "rma/backlog.hpp"
#include "rma/creation.hpp"
#include "rma/exposure.hpp"
#include "rma/hints.hpp"
#include "rma/paths.hpp"
#include "rma/porter.hpp"
#include "rma/server.hpp"
#include "rma/target.hpp"
#include "rma/update.hpp"
#include "runtime/attributes.hpp"
#include "runtime/communicator.hpp"

namespace weft::rma {

// The target's side of an access, as a program names it. The rank may be MPI_PROC_NULL.
struct Site {
  int rank;
  std::int64_t displacement;
  std::int64_t count;
  const datatype::Type& type;
};

// One of an origin's buffers in an update.
struct Elements {
  Buffer data;
  const datatype::Type& type;
};

class Window : base::Immovable {
 public:
  // Collective.
  static std::shared_ptr<Window> create(runtime::Communicator& parent, const Proposal& proposal,
                                        Hints hints);

  Window(base::Ref<runtime::Communicator> communicator, Territory territory, Hints given_hints);

  // Throws MPI_ERR_RMA_SYNC if an epoch of MPI_Win_start or MPI_Win_post is open.
  void check_may_close() const;

  // Collective, and the last call. It releases the locks that this rank still holds, and returns an
  // operation's failure that nobody has been told of.
  [[nodiscard]] base::Failure close();

  // A private duplicate. It holds the window's error handler, which its requests thereby find.
  runtime::Communicator& communicator() const { return *communicator_; }

  MPI_Win handle() const;
  void set_handle(MPI_Win handle);
  runtime::Attributes::Owner as_attribute_owner() const { return {handle(), progress_.lock()}; }

  const std::string& name() const { return name_; }
  void set_name(std::string name);

  // The value of MPI_WIN_BASE and its like; nothing for any other key.
  std::optional<void*> predefined_attribute(int key);

  const Buffer& memory() const { return exposure_.memory(); }

  // That of MPI_Win_shared_query, which is empty where this process cannot load and store.
  Target shared_part(int rank) const;

  void attach(void* address, std::int64_t bytes);
  void detach(const void* address);

  // Accesses. One that has a request finishes it when the origin's buffers are free again.
  void put(const Buffer& from, const Site& site, Request request = nullptr) {
    if (std::byte* place = plain_place(from, site)) [[likely]] {
      std::memmove(place, from.address, from.bytes);
      finish(request);
    } else {
      transfer(Direction::put, from, site, request);
    }
  }

  void get(const Buffer& to, const Site& site, Request request = nullptr) {
    if (const std::byte* place = plain_place(to, site)) [[likely]] {
      std::memmove(to.address, place, to.bytes);
      finish(request);
    } else {
      transfer(Direction::get, to, site, request);
    }
  }

  void accumulate(const Elements& operand, const Site& site, const datatype::Operator& op,
                  Request request = nullptr) {
    std::byte* place = plain_place(operand.data, site);
    if (place != nullptr && recent_.matches(op, site.type) && has_recent_elements(operand) &&
        recent_.host.update().takes_operand() &&
        repeat_update(site.rank, operand.data.address, nullptr, {place, operand.data.bytes}))
        [[likely]] {
      finish(request);
    } else {
      check_and_accumulate(operand, site, op, request);
    }
  }

  // With MPI_NO_OP the operand is empty.
  void get_accumulate(const Elements& operand, const Elements& result, const Site& site,
                      const datatype::Operator& op, Request request = nullptr);

  void compare_and_swap(const Operands& operands, const Buffer& expected, const Site& site);

  // Active-target synchronisation.
  void fence(int assertions);
  void start(const runtime::Group& targets, int assertions);
  void complete();
  void post(const runtime::Group& origins, int assertions);
  void wait();
  bool test();

  // Passive-target synchronisation.
  void lock(int lock_type, int rank, int assertions);
  void unlock(int rank);
  void lock_all(int assertions);
  void unlock_all();
  void sync();

  enum class Depth { origin, target };
  void flush_all(Depth depth);

  void flush(int rank, Depth depth) {
    if (!is_passive() || !may_access(rank) || !busy_.empty()) [[unlikely]] {
      flush_paths(rank, depth);
    }
    end_flush(depth);
  }

  Hints hints;
  runtime::Attributes attributes;

 private:
  enum class Epoch : std::uint8_t { none, fence, start, locks, lock_all };

  // This rank's right to access one target, beyond what the epoch gives it for all.
  enum class Right : std::uint8_t { none, started, unchecked, locked };

  // A program may spin on its window with nothing but calls that have no need to wait.
  static constexpr std::uint32_t calls_per_poll = 64;

  bool is_rank(int rank) const { return static_cast<unsigned>(rank) < size_; }
  bool is_passive() const { return epoch_ >= Epoch::locks; }

  bool may_access(int rank) const {
    return is_rank(rank) &&
           (epoch_ == Epoch::lock_all || rights_[rank] != Right::none || epoch_ == Epoch::fence);
  }

  // The target's bytes in this process, if the access is a valid one between two host spans.
  std::byte* plain_place(const Buffer& local, const Site& site) const {
    if (!may_access(site.rank) || !local.is_host_span() || local.bytes == 0 || !site.type.dense() ||
        !site.type.committed() || site.type.packed_bytes(site.count) != local.bytes) {
      return nullptr;
    }
    const Target& target = territory_.targets[site.rank];
    std::int64_t offset = 0;
    if (target.mapped == nullptr ||
        __builtin_mul_overflow(site.displacement, target.unit, &offset)) {
      return nullptr;
    }
    const std::size_t start = datatype::address_bits(site.type.first_byte(nullptr)) + offset;
    const bool fits = start < target.bytes && local.bytes <= target.bytes - start;
    return fits ? target.mapped + start : nullptr;
  }

  bool has_recent_elements(const Elements& elements) const {
    return elements.type.map().primitive == recent_.element;
  }

  // Applies the recent update to a plain place, unless that would take long or have to wait.
  bool repeat_update(int rank, const std::byte* operand, std::byte* result,
                     base::MutableBytes place) {
    if (place.size() > Update::host_step_bytes || !updates_are_done(rank)) {
      return false;
    }
    const std::unique_lock held{territory_.targets[rank].control->latch, std::try_to_lock};
    if (held) {
      recent_.host.apply(operand, result, place);
    }
    return held.owns_lock();
  }

  bool updates_are_done(int rank) const {
    return !paths_[rank] || paths_[rank]->updates_are_done();
  }

  // Our stores reach the other ranks before our next load is made.
  static void order_memory() {
#if !defined(__SANITIZE_THREAD__)
    std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
  }

  void end_flush(Depth depth) {
    if (depth == Depth::target) {
      order_memory();
    }
    poll_now_and_then();
  }

  void poll_now_and_then() {
    if (++calls_ % calls_per_poll == 0) [[unlikely]] {
      progress_.poll();
    }
  }

  // accesses.cpp
  void transfer(Direction direction, const Buffer& local, const Site& site, Request request);
  void check_and_accumulate(const Elements& operand, const Site& site, const datatype::Operator& op,
                            Request request);
  Update checked_update(const datatype::Operator& op, const datatype::Type& type);
  void update(const Update& update, const Operands& operands, const Site& site, const Buffer& place,
              Request request);
  Buffer place_of(const Site& site) const;
  std::int64_t checked_offset(const Site& site) const;
  Paths& paths_for_access(int rank);

  // epochs.cpp
  void flush_paths(int rank, Depth depth);
  base::Failure flush_busy_paths(Depth depth);
  void take_lock(int rank, LockKind kind);
  void start_unlocking(int rank);
  base::Failure release_locks();
  void report_completion(int rank);
  void start_rdma_flushes();
  static base::Failure settle(Paths& paths);
  void begin_epoch(Epoch epoch);
  void check_is_between_epochs() const;
  static void check_epoch(bool holds, const char* wanted);
  void check_rank(int rank) const;
  std::vector<int> ranks_of(const runtime::Group& group) const;
  bool exposure_has_ended() const;
  void await_default_stream() const;

  // window.cpp
  Paths& paths_to(int rank);
  void keep_listed(Paths& paths);
  Control& own_control() const { return *territory_.targets[communicator_->rank()].control; }
  void check_dynamic() const;

  base::Ref<runtime::Communicator> communicator_;
  pml::Progress& progress_;
  std::string name_;
  Territory territory_;
  unsigned size_;
  Exposure exposure_;
  std::optional<Server> server_;  // None if every origin can load and store for itself.
  std::optional<Porter> porter_;  // Only if ranks of the node reach our memory through the kernel.

  std::vector<std::unique_ptr<Paths>> paths_;  // By rank, and made on first use.
  base::List<Paths> busy_;                     // Those that a flush must look at.
  std::vector<int> neighbours_;                // The ranks whose Control this one can reach.

  Epoch epoch_ = Epoch::none;
  std::vector<Right> rights_;
  std::vector<EpochLock::Hold> holds_;  // By rank, for the locked ones of this node.
  std::vector<int> entitled_;           // The ranks with a right, in an epoch of start or lock_all.
  int locks_held_ = 0;
  bool locks_all_lazily_ = false;
  std::uint32_t calls_ = 0;

  // The last update that passed its checks. A program mostly makes the same again.
  struct RecentUpdate {
    bool matches(const datatype::Operator& other, const datatype::Type& type) const {
      return &other == op && type.map().primitive == element;
    }

    const datatype::Operator* op = nullptr;  // Both are predefined, and so are never freed.
    const datatype::Primitive* element = nullptr;
    HostUpdate host;
  } recent_;

  bool is_posted_ = false;
  std::uint64_t completions_due_ = 0;
  Backlog posts_;

  struct PredefinedValues {
    MPI_Aint size;
    int unit;
    int flavor;
    int model = MPI_WIN_UNIFIED;
  } predefined_;
};

}  // namespace weft::rma
