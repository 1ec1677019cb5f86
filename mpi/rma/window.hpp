// An MPI window. window.cpp has its lifetime, accesses.cpp its puts, gets and accumulates, and
// epochs.cpp its synchronisation. A call that waits releases the engine's lock.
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
#include "mpi/comm/communicator.hpp"
#include "mpi/object/attributes.hpp"
#include "mpi/rma/accumulate.hpp"
#include "mpi/rma/assist_handler.hpp"
#include "mpi/rma/creation.hpp"
#include "mpi/rma/hints.hpp"
#include "mpi/rma/local_regions.hpp"
#include "mpi/rma/paths.hpp"
#include "mpi/rma/pending_operations.hpp"
#include "mpi/rma/target_handler.hpp"
#include "mpi/rma/window_info.hpp"
#include "pml/progress/progress.hpp"

namespace weft::rma {

// The target's side of an access, as a program names it. The rank may be MPI_PROC_NULL.
struct TargetArgs {
  int rank;
  std::int64_t displacement;
  std::int64_t count;
  const datatype::Type& type;
};

// One of an origin's buffers in an accumulate.
struct OriginArgs {
  Buffer data;
  const datatype::Type& type;
};

class Window : base::Immovable {
 public:
  // Collective.
  static std::shared_ptr<Window> create(mpi::Communicator& parent, const CreateArgs& create_args,
                                        Hints hints);

  Window(base::Ref<mpi::Communicator> communicator, WindowInfo window_info, Hints given_hints);

  // Throws MPI_ERR_RMA_SYNC if an epoch of MPI_Win_start or MPI_Win_post is open.
  void check_may_close() const;

  // Collective, and the last call. It releases the locks that this rank still holds, and returns an
  // operation's failure that nobody has been told of.
  [[nodiscard]] base::FirstError close();

  // A private duplicate. It holds the window's error handler, which its requests thereby find.
  mpi::Communicator& communicator() const { return *communicator_; }

  MPI_Win handle() const;
  void set_handle(MPI_Win handle);
  mpi::Attributes::Owner as_attribute_owner() const { return {handle(), progress_.lock()}; }

  const std::string& name() const { return name_; }
  void set_name(std::string name);

  // The value of MPI_WIN_BASE and its like; nothing for any other key.
  std::optional<void*> predefined_attribute(int key);

  const Buffer& memory() const { return local_regions_.memory(); }

  // For MPI_Win_shared_query. It is empty where this process cannot load and store.
  Target shared_part(int rank) const;

  void attach(void* address, std::int64_t bytes);
  void detach(const void* address);

  // Accesses. One that has a request finishes it when the origin's buffers are free again.
  void put(const Buffer& from, const TargetArgs& target_args, Request request = nullptr) {
    if (std::byte* target_buffer = plain_target_buffer(from, target_args)) [[likely]] {
      std::memmove(target_buffer, from.address, from.bytes);
      finish(request);
    } else {
      transfer(Direction::put, from, target_args, request);
    }
  }

  void get(const Buffer& to, const TargetArgs& target_args, Request request = nullptr) {
    if (const std::byte* target_buffer = plain_target_buffer(to, target_args)) [[likely]] {
      std::memmove(to.address, target_buffer, to.bytes);
      finish(request);
    } else {
      transfer(Direction::get, to, target_args, request);
    }
  }

  void accumulate(const OriginArgs& operand, const TargetArgs& target_args,
                  const datatype::Operator& op, Request request = nullptr) {
    std::byte* target_buffer = plain_target_buffer(operand.data, target_args);
    if (target_buffer != nullptr && recent_.matches(op, target_args.type) &&
        has_recent_elements(operand) && recent_.host.accumulate().takes_operand() &&
        repeat_accumulate(target_args.rank, operand.data.address, nullptr,
                          {target_buffer, operand.data.bytes})) [[likely]] {
      finish(request);
    } else {
      check_and_accumulate(operand, target_args, op, request);
    }
  }

  // With MPI_NO_OP the operand is empty.
  void get_accumulate(const OriginArgs& operand, const OriginArgs& result,
                      const TargetArgs& target_args, const datatype::Operator& op,
                      Request request = nullptr);

  void compare_and_swap(const Operands& operands, const Buffer& expected,
                        const TargetArgs& target_args);

  // Active-target synchronisation.
  void fence(int assertions);
  void start(const mpi::Group& targets, int assertions);
  void complete();
  void post(const mpi::Group& origins, int assertions);
  void wait();
  bool test();

  // Passive-target synchronisation.
  void lock(int lock_type, int rank, int assertions);
  void unlock(int rank);
  void lock_all(int assertions);
  void unlock_all();
  void sync();

  enum class FlushKind { origin, target };
  void flush_all(FlushKind flush_kind);

  void flush(int rank, FlushKind flush_kind) {
    if (!is_passive() || !may_access(rank) || !busy_.empty()) [[unlikely]] {
      flush_paths(rank, flush_kind);
    }
    end_flush(flush_kind);
  }

  Hints hints;
  mpi::Attributes attributes;

 private:
  enum class Epoch : std::uint8_t { none, fence, start, locks, lock_all };

  // This rank's right to access one target, beyond what the epoch gives it for all.
  enum class TargetAccess : std::uint8_t { none, started, unchecked, locked };

  // A program may spin on its window with nothing but calls that have no need to wait.
  static constexpr std::uint32_t calls_per_poll = 64;

  bool is_rank(int rank) const { return static_cast<unsigned>(rank) < size_; }
  bool is_passive() const { return epoch_ >= Epoch::locks; }

  bool may_access(int rank) const {
    return is_rank(rank) && (epoch_ == Epoch::lock_all ||
                             target_access_[rank] != TargetAccess::none || epoch_ == Epoch::fence);
  }

  // The target's bytes in this process, if the access is a valid one between two host spans.
  std::byte* plain_target_buffer(const Buffer& local, const TargetArgs& target_args) const {
    if (!may_access(target_args.rank) || !local.is_host_span() || local.bytes == 0 ||
        !target_args.type.dense() || !target_args.type.committed() ||
        target_args.type.packed_bytes(target_args.count) != local.bytes) {
      return nullptr;
    }
    const Target& target = window_info_.targets[target_args.rank];
    std::int64_t offset = 0;
    if (target.mapped == nullptr ||
        __builtin_mul_overflow(target_args.displacement, target.unit, &offset)) {
      return nullptr;
    }
    const std::size_t start = datatype::address_bits(target_args.type.first_byte(nullptr)) + offset;
    const bool fits = start < target.bytes && local.bytes <= target.bytes - start;
    return fits ? target.mapped + start : nullptr;
  }

  bool has_recent_elements(const OriginArgs& elements) const {
    return elements.type.map().primitive == recent_.element;
  }

  // Applies the recent accumulate to mapped host memory, unless that would take long or must wait.
  bool repeat_accumulate(int rank, const std::byte* operand, std::byte* result,
                         base::MutableBytes target_buffer) {
    if (target_buffer.size() > Accumulate::host_step_bytes || !accumulates_are_done(rank)) {
      return false;
    }
    const std::unique_lock held{window_info_.targets[rank].control->spin_lock, std::try_to_lock};
    if (held) {
      recent_.host.apply(operand, result, target_buffer);
    }
    return held.owns_lock();
  }

  bool accumulates_are_done(int rank) const {
    return !paths_[rank] || paths_[rank]->accumulates_are_done();
  }

  // Our stores reach the other ranks before our next load is made.
  static void order_memory() {
#if !defined(__SANITIZE_THREAD__)
    std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
  }

  void end_flush(FlushKind flush_kind) {
    if (flush_kind == FlushKind::target) {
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
  void transfer(Direction direction, const Buffer& local, const TargetArgs& target_args,
                Request request);
  void check_and_accumulate(const OriginArgs& operand, const TargetArgs& target_args,
                            const datatype::Operator& op, Request request);
  Accumulate checked_accumulate(const datatype::Operator& op, const datatype::Type& type);
  void issue_accumulate(const Accumulate& accumulate, const Operands& operands,
                        const TargetArgs& target_args, const Buffer& target_buffer,
                        Request request);
  Buffer target_buffer_of(const TargetArgs& target_args) const;
  std::int64_t checked_offset(const TargetArgs& target_args) const;
  Paths& paths_for_access(int rank);

  // epochs.cpp
  void flush_paths(int rank, FlushKind flush_kind);
  base::FirstError flush_busy_paths(FlushKind flush_kind);
  void take_lock(int rank, LockKind kind);
  void start_unlocking(int rank);
  base::FirstError release_locks();
  void report_completion(int rank);
  void start_rdma_flushes();
  static base::FirstError wait_for_paths(Paths& paths);
  void begin_epoch(Epoch epoch);
  void check_is_between_epochs() const;
  static void check_epoch(bool holds, const char* wanted);
  void check_rank(int rank) const;
  std::vector<int> ranks_of(const mpi::Group& group) const;
  bool exposure_has_ended() const;
  void await_default_stream() const;

  // window.cpp
  Paths& paths_to(int rank);
  void mark_busy(Paths& paths);
  Control& own_control() const { return *window_info_.targets[communicator_->rank()].control; }
  void check_dynamic() const;

  base::Ref<mpi::Communicator> communicator_;
  pml::Progress& progress_;
  std::string name_;
  WindowInfo window_info_;
  unsigned size_;
  LocalRegions local_regions_;
  std::optional<TargetHandler>
      target_handler_;  // None if every origin can load and store for itself.
  std::optional<AssistHandler>
      assist_handler_;  // Only if ranks of the node reach our memory with CMA.

  std::vector<std::unique_ptr<Paths>> paths_;  // By rank, and made on first use.
  base::List<Paths> busy_;                     // Those that a flush must look at.
  std::vector<int> local_ranks_;               // The ranks whose Control this one can reach.

  Epoch epoch_ = Epoch::none;
  std::vector<TargetAccess> target_access_;
  std::vector<EpochLock::Grant> grants_;  // By rank, for the locked ones of this node.
  std::vector<int> accessible_ranks_;     // With a TargetAccess, in an epoch of start or lock_all.
  int locks_held_ = 0;
  bool locks_all_lazily_ = false;
  std::uint32_t calls_ = 0;

  // The last accumulate that passed its checks. A program mostly makes the same again.
  struct RecentAccumulate {
    bool matches(const datatype::Operator& other, const datatype::Type& type) const {
      return &other == op && type.map().primitive == element;
    }

    const datatype::Operator* op = nullptr;  // Both are predefined, and so are never freed.
    const datatype::Primitive* element = nullptr;
    HostAccumulate host;
  } recent_;

  bool is_posted_ = false;
  std::uint64_t completions_due_ = 0;
  PendingOperations posts_;

  struct PredefinedValues {
    MPI_Aint size;
    int unit;
    int flavor;
    int model = MPI_WIN_UNIFIED;
  } predefined_;
};

}  // namespace weft::rma
