#include "api/fortran/section_copy.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <new>

#include "api/fortran/handles.hpp"

namespace weft::fortran {
namespace {

// MPI_Pack needs a communicator. A program that has only sessions gets MPI_Pack_external, which
// does the same to bytes, more slowly.
bool has_comm_self() {
  int initialized = 0;
  int finalized = 0;
  PMPI_Initialized(&initialized);
  PMPI_Finalized(&finalized);
  return initialized != 0 && finalized == 0;
}

void exclusive_or(std::byte* target, const std::byte* other, MPI_Count bytes) {
  std::transform(target, target + bytes, other, target, std::bit_xor{});
}

struct Staged {
  std::vector<SectionCopy> copies;
  bool active;

  void finish() {
    if (std::exchange(active, false)) {
      for (const SectionCopy& copy : copies) {
        copy.write_back();
      }
    }
  }
};

// The lock guards the table. An entry belongs to the thread that has its request.
class StagedRequests {
 public:
  // Never destroyed, since its datatypes cannot be freed once MPI has ended.
  static StagedRequests& all() {
    static auto* const requests = new StagedRequests;
    return *requests;
  }

  // All that a program without such requests pays.
  bool empty() const { return size_.load(std::memory_order_relaxed) == 0; }

  void add(int request, Staged staged) {
    const std::scoped_lock guard{lock_};
    by_request_.insert_or_assign(request, std::move(staged));
    size_ = by_request_.size();
  }

  Staged* find(int request) {
    const std::scoped_lock guard{lock_};
    const auto entry = by_request_.find(request);
    return entry == by_request_.end() ? nullptr : &entry->second;
  }

  void erase(int request) {
    const std::scoped_lock guard{lock_};
    by_request_.erase(request);
    size_ = by_request_.size();
  }

 private:
  std::mutex lock_;
  std::map<int, Staged> by_request_;
  std::atomic<std::size_t> size_ = 0;
};

void finish_if_complete(int request, Staged& staged) {
  int complete = 0;
  if (staged.active) {
    PMPI_Request_get_status(to_c<MPI_Request>(request), &complete, MPI_STATUS_IGNORE);
  }
  if (complete != 0) {
    staged.finish();
  }
}

}  // namespace

SectionCopy::SectionCopy(const Descriptor& section, Access access, bool outlasts_call)
    : section_{section.address},
      access_{access},
      has_snapshot_{outlasts_call && access == Access::write},
      bytes_{Shape{section}.bytes()},
      type_{Shape{section}.first(bytes_, MPI_BYTE)},
      memory_{new(std::nothrow) std::byte[has_snapshot_ ? 2 * bytes_ : bytes_]} {}

void SectionCopy::fill() const {
  pack();
  if (has_snapshot_) {
    std::memcpy(snapshot(), address(), bytes_);
  }
}

// While a nonblocking call runs, the program may change the elements that the call does not write.
// So only the bits that the call has changed are applied to what the section holds by now.
void SectionCopy::write_back() const {
  if (has_snapshot_) {
    exclusive_or(snapshot(), memory_.get(), bytes_);
    pack();
    exclusive_or(memory_.get(), snapshot(), bytes_);
  }
  if (access_ == Access::write) {
    unpack();
  }
}

void SectionCopy::pack() const {
  MPI_Count position = 0;
  if (has_comm_self()) {
    PMPI_Pack_c(section_, 1, type_.get(), address(), bytes_, &position, MPI_COMM_SELF);
  } else {
    PMPI_Pack_external_c("external32", section_, 1, type_.get(), address(), bytes_, &position);
  }
}

void SectionCopy::unpack() const {
  MPI_Count position = 0;
  if (has_comm_self()) {
    PMPI_Unpack_c(address(), bytes_, &position, section_, 1, type_.get(), MPI_COMM_SELF);
  } else {
    PMPI_Unpack_external_c("external32", address(), bytes_, &position, section_, 1, type_.get());
  }
}

void keep_copies(int request, std::vector<SectionCopy> copies, bool started) {
  StagedRequests::all().add(request, {std::move(copies), started});
}

void refill_copies(const int* requests, int count) {
  StagedRequests& all = StagedRequests::all();
  for (int index = 0; index < count && !all.empty(); ++index) {
    if (Staged* staged = all.find(requests[index]); staged != nullptr && !staged->active) {
      staged->active = true;
      for (const SectionCopy& copy : staged->copies) {
        copy.fill();
      }
    }
  }
}

bool release_copies(int request) {
  StagedRequests& all = StagedRequests::all();
  if (Staged* staged = all.empty() ? nullptr : all.find(request)) {
    finish_if_complete(request, *staged);
    if (staged->active) {
      return false;
    }
    all.erase(request);
  }
  return true;
}

Completions::Completions(const int* requests, int count) {
  StagedRequests& all = StagedRequests::all();
  for (int index = 0; index < count && !all.empty(); ++index) {
    if (all.find(requests[index]) != nullptr) {
      watched_.push_back({&requests[index], requests[index]});
    }
  }
}

Completions::~Completions() {
  for (const auto& [variable, request] : watched_) {
    StagedRequests& all = StagedRequests::all();
    Staged* staged = all.find(request);
    if (staged == nullptr) {
      continue;  // The array had it twice.
    }
    if (*variable == request) {
      finish_if_complete(request, *staged);
    } else {
      staged->finish();
      all.erase(request);
    }
  }
}

}  // namespace weft::fortran
