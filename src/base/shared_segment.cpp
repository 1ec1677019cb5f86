#include "base/shared_segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::base {
namespace {

Descriptor make_memory_file(std::size_t bytes) {
  // Past this limit ftruncate would end the process with SIGXFSZ.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) {
    fail(MPI_ERR_NO_MEM, "{} bytes of shared memory are over the file size limit; raise ulimit -f",
         bytes);
  }
  Descriptor file = Descriptor::checked(memfd_create("weft", MFD_CLOEXEC), "make shared memory");
  if (TEMP_FAILURE_RETRY(ftruncate(file.number(), static_cast<off_t>(bytes))) != 0) {
    fail_with_errno(format("make {} bytes of shared memory", bytes));
  }
  return file;
}

// mmap accepts a range past the end of a file, and touching it would raise SIGBUS.
Mapping map_within(int file, std::size_t file_bytes, std::size_t offset, std::size_t bytes) {
  if (offset > file_bytes || bytes > file_bytes - offset) {
    fail(MPI_ERR_INTERN, "{} bytes at offset {} lie outside a shared segment of {}", bytes, offset,
         file_bytes);
  }
  return Mapping::of_file(file, offset, bytes);
}

// Any other failure means that the call is not on offer, and the pages come when they are touched.
void reserve_in(int file, std::size_t offset, std::size_t bytes) {
  const auto result = TEMP_FAILURE_RETRY(
      fallocate(file, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset), static_cast<off_t>(bytes)));
  if (result != 0 && (errno == ENOSPC || errno == ENOMEM)) {
    fail(MPI_ERR_NO_MEM, "shared memory is full, with no room for {} more bytes", bytes);
  }
}

}  // namespace

Mapping::Mapping(int flags, int descriptor, std::size_t offset, std::size_t bytes) {
  if (bytes == 0) {
    return;
  }
  void* address =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, descriptor, static_cast<off_t>(offset));
  if (address == MAP_FAILED) {
    fail_with_errno(format("map {} bytes of memory", bytes));
  }
  bytes_ = {static_cast<std::byte*>(address), bytes};
}

Mapping::Mapping(Mapping&& other) noexcept : bytes_{std::exchange(other.bytes_, {})} {}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  return *this;
}

Mapping::~Mapping() {
  if (!bytes_.empty()) {
    munmap(bytes_.data(), bytes_.size());
  }
}

Mapping Mapping::anonymous(std::size_t bytes) {
  return {MAP_SHARED | MAP_ANONYMOUS, -1, 0, bytes};
}

Mapping Mapping::of_file(int descriptor, std::size_t offset, std::size_t bytes) {
  return {MAP_SHARED, descriptor, offset, bytes};
}

void Mapping::populate(std::size_t bytes) const {
  // MADV_POPULATE_WRITE, which came with Linux 5.14 and which older headers lack.
  constexpr int populate_write = 23;
  madvise(data(), bytes, populate_write);
}

std::size_t page_bytes() {
  return static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

SharedSegment::SharedSegment(DescriptorServer& server, std::size_t bytes)
    : file_{server, make_memory_file(bytes)}, key_{.descriptor = file_.key(), .bytes = bytes} {}

Mapping SharedSegment::map(std::size_t offset, std::size_t bytes) const {
  return map_within(file_.number(), key_.bytes, offset, bytes);
}

void SharedSegment::reserve(std::size_t offset, std::size_t bytes) const {
  reserve_in(file_.number(), offset, bytes);
}

PeerSegment::PeerSegment(const SegmentKey& key)
    : file_{fetch_descriptor(key.descriptor)}, bytes_{key.bytes} {}

Mapping PeerSegment::map(std::size_t offset, std::size_t bytes) const {
  return map_within(file_.number(), bytes_, offset, bytes);
}

void PeerSegment::reserve(std::size_t offset, std::size_t bytes) const {
  reserve_in(file_.number(), offset, bytes);
}

Mapping attach_segment(const SegmentKey& key) {
  return PeerSegment{key}.map(0, key.bytes);
}

}  // namespace weft::base
