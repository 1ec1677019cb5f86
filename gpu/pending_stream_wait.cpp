#include "gpu/pending_stream_wait.hpp"

namespace weft::gpu {
namespace {

int pending_waits = 0;
int upcoming_waits = 0;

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
  --pending_waits;
}

bool PendingStreamWait::exists() {
  return pending_waits != 0;
}

bool PendingStreamWait::exists_or_upcoming() {
  return exists() || upcoming_waits != 0;
}

}  // namespace weft::gpu
