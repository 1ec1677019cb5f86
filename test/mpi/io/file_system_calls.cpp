#include "file_system_calls.hpp"

#include <mpi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace weft::test {
namespace {

std::atomic<SystemCalls*> watcher{nullptr};

ssize_t move_watched(long call, int descriptor, void* data, std::size_t bytes, off_t offset) {
  if (SystemCalls* calls = watcher) {
    const int number = ++(call == SYS_pread64 ? calls->reads : calls->writes);
    calls->largest_bytes = std::max<std::size_t>(calls->largest_bytes, bytes);
    if (offset >= calls->failing_offset || (calls->stutter_bytes != 0 && number % 2 == 0)) {
      errno = calls->stutter_bytes != 0 ? EINTR : calls->error;
      return -1;
    }
    const auto room = static_cast<std::size_t>(calls->failing_offset - offset);
    bytes = std::min(bytes, calls->stutter_bytes != 0 ? calls->stutter_bytes : room);
  }
  return syscall(call, descriptor, data, bytes, offset);
}

int sync_watched(int descriptor) {
  if (SystemCalls* calls = watcher) {
    ++calls->syncs;
    errno = calls->sync_error;
    return errno == 0 ? 0 : -1;
  }
  return static_cast<int>(syscall(SYS_fdatasync, descriptor));
}

}  // namespace

SystemCalls::SystemCalls() {
  watcher = this;
}

SystemCalls::~SystemCalls() {
  watcher = nullptr;
}

int SystemCalls::on_all_ranks(const std::atomic<int>& count) {
  int total = count;
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return total;
}

}  // namespace weft::test

// The program's definitions come before the C library's, whose parameter names they keep.
extern "C" {

[[gnu::visibility("default")]] ssize_t pread64(int fd, void* buf, std::size_t nbytes,
                                               off64_t offset) {
  return weft::test::move_watched(SYS_pread64, fd, buf, nbytes, offset);
}

[[gnu::visibility("default")]] ssize_t pwrite64(int fd, const void* buf, std::size_t n,
                                                off64_t offset) {
  return weft::test::move_watched(SYS_pwrite64, fd, const_cast<void*>(buf), n, offset);
}

[[gnu::visibility("default")]] int fdatasync(int fildes) {
  return weft::test::sync_watched(fildes);
}

}  // extern "C"
