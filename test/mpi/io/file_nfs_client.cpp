#include "file_nfs_client.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace weft::test {
namespace {

constexpr off_t nfs_page_bytes = 4096;

struct CachedFile {
  void fetch() {
    const int server = static_cast<int>(syscall(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY));
    data.resize(std::max(syscall(SYS_lseek, server, 0, SEEK_END), 0L));
    syscall(SYS_pread64, server, data.data(), data.size(), 0);
    syscall(SYS_close, server);
  }

  std::string path;
  std::string data;
  bool is_locked = false;
};

struct Mount {
  std::string folder;
  std::set<std::string> missing_names;
  std::map<int, CachedFile> files;  // By descriptor.
  int locks_taken = 0;
};

// Other threads pass through to the system.
thread_local Mount* mount = nullptr;

CachedFile* cached(int descriptor) {
  return mount != nullptr && mount->files.contains(descriptor) ? &mount->files[descriptor]
                                                               : nullptr;
}

int open_cached(const char* path, int flags, mode_t permissions) {
  const bool is_on_nfs = mount != nullptr && std::string_view{path}.starts_with(mount->folder);
  if (is_on_nfs && (flags & O_CREAT) == 0 && mount->missing_names.contains(path)) {
    errno = ENOENT;
    return -1;
  }
  const int descriptor = static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags, permissions));
  if (is_on_nfs && descriptor >= 0) {
    mount->missing_names.erase(path);
    CachedFile& file = mount->files[descriptor] = {.path = path};
    if ((flags & O_PATH) == 0) {
      file.fetch();
    }
  } else if (is_on_nfs && errno == ENOENT) {
    mount->missing_names.insert(path);
    errno = ENOENT;
  }
  return descriptor;
}

ssize_t write_cached(int descriptor, CachedFile& file, std::string_view bytes, off_t offset) {
  off_t end = offset + std::ssize(bytes);
  file.data.resize(std::max<std::size_t>(file.data.size(), end));
  file.data.replace(offset, bytes.size(), bytes);
  if (!file.is_locked) {
    offset -= offset % nfs_page_bytes;
    end = std::min((end + nfs_page_bytes - 1) / nfs_page_bytes * nfs_page_bytes,
                   std::ssize(file.data));
  }
  return syscall(SYS_pwrite64, descriptor, &file.data[offset], end - offset, offset) < 0
             ? -1
             : std::ssize(bytes);
}

int allocate_cached(int descriptor, CachedFile& file, off_t offset, off_t bytes) {
  for (off_t last = offset + (bytes - 1) % nfs_page_bytes; last < offset + bytes;
       last += nfs_page_bytes) {
    if (last >= std::ssize(file.data) || file.data[last] == 0) {
      write_cached(descriptor, file, std::string(1, '\0'), last);
    }
  }
  return 0;
}

}  // namespace

NfsClient::NfsClient(const std::filesystem::path& folder) {
  mount = new Mount{.folder = folder};
}

NfsClient::~NfsClient() {
  delete std::exchange(mount, nullptr);
}

int NfsClient::locks_taken() {
  return mount->locks_taken;
}

// The program's definitions come before the C library's, whose parameter names they keep.
#pragma GCC visibility push(default)
extern "C" {

int open64(const char* file, int oflag, ...) {
  va_list rest;
  va_start(rest, oflag);
  const bool creates = (oflag & O_CREAT) != 0 || (oflag & O_TMPFILE) == O_TMPFILE;
  const mode_t permissions = creates ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return open_cached(file, oflag, permissions);
}

int close(int fd) {
  if (mount != nullptr) {
    mount->files.erase(fd);
  }
  return static_cast<int>(syscall(SYS_close, fd));
}

int fstatfs64(int fildes, struct statfs64* buf) noexcept {
  const auto result = static_cast<int>(syscall(SYS_fstatfs, fildes, buf));
  if (cached(fildes) != nullptr) {
    buf->f_type = NFS_SUPER_MAGIC;
  }
  return result;
}

int fcntl64(int fd, int cmd, ...) {
  va_list rest;
  va_start(rest, cmd);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  const auto result = static_cast<int>(syscall(SYS_fcntl, fd, cmd, argument));
  if (CachedFile* file = cached(fd); file != nullptr && cmd == F_OFD_SETLK && result == 0) {
    file->is_locked = static_cast<struct flock*>(argument)->l_type != F_UNLCK;
    if (file->is_locked) {
      ++mount->locks_taken;
      file->fetch();
    }
  }
  return result;
}

off64_t lseek64(int fd, off64_t offset, int whence) noexcept {
  const CachedFile* file = cached(fd);
  return file != nullptr && whence == SEEK_END ? std::ssize(file->data) + offset
                                               : syscall(SYS_lseek, fd, offset, whence);
}

ssize_t pread64(int fd, void* buf, std::size_t nbytes, off64_t offset) {
  const CachedFile* file = cached(fd);
  if (file == nullptr) {
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
  }
  return static_cast<ssize_t>(
      file->data.copy(static_cast<char*>(buf), nbytes, std::min(offset, std::ssize(file->data))));
}

ssize_t pwrite64(int fd, const void* buf, std::size_t n, off64_t offset) {
  CachedFile* file = cached(fd);
  return file != nullptr ? write_cached(fd, *file, {static_cast<const char*>(buf), n}, offset)
                         : syscall(SYS_pwrite64, fd, buf, n, offset);
}

int posix_fallocate64(int fd, off64_t offset, off64_t len) {
  if (CachedFile* file = cached(fd)) {
    return allocate_cached(fd, *file, offset, len);
  }
  return reinterpret_cast<decltype(&posix_fallocate64)>(dlsym(RTLD_NEXT, "posix_fallocate64"))(
      fd, offset, len);
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace weft::test
