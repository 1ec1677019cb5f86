#include "gpu/pending_stream_wait.hpp"

#include <utility>
#include <vector>

namespace weft::gpu {
namespace {

int pending_waits = 0;
int upcoming_waits = 0;

// Never destroyed, because a program may end MPI in an exit handler.
std::vector<std::function<void()>>& deferred_frees() {
  static auto& releases = *new std::vector<std::function<void()>>;
  return releases;
}

}  // namespace

PendingStreamWait::Upcoming::Upcoming() {
  ++upcoming_waits;
}

PendingStreamWait::Upcoming::~Upcoming() {
  --upcoming_waits;
}

PendingStreamWait::PendingStreamWait() {
  ++pending_waits;
}

PendingStreamWait::~PendingStreamWait() {
  if (--pending_waits == 0) {
    for (const std::function<void()>& release : std::exchange(deferred_frees(), {})) {
      release();
    }
  }
}

bool PendingStreamWait::exists() {
  return pending_waits != 0;
}

bool PendingStreamWait::exists_or_upcoming() {
  return exists() || upcoming_waits != 0;
}

void PendingStreamWait::defer_free(std::function<void()> release) {
  if (exists()) {
    deferred_frees().push_back(std::move(release));
  } else {
    release();
  }
}

}  // namespace weft::gpu
