#include "base/os/shared_segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::base {
namespace {

// So that a tiny limit on the size of files does not cost the program all its descriptors.
constexpr std::size_t most_files_in_segment = 512;

// Past this size ftruncate would end the process with SIGXFSZ.
std::size_t bytes_per_file_for(std::size_t segment_bytes) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || segment_bytes <= limit.rlim_cur) {
    return segment_bytes;
  }
  const std::size_t bytes = limit.rlim_cur - limit.rlim_cur % page_bytes();
  if (bytes < divide_up(segment_bytes, most_files_in_segment)) {
    fail(MPI_ERR_NO_MEM,
         "{} bytes of shared memory do not fit in {} files under the file size limit of {} bytes; "
         "raise ulimit -f",
         segment_bytes, most_files_in_segment, limit.rlim_cur);
  }
  return bytes;
}

Descriptor make_memory_file(std::size_t bytes) {
  Descriptor file = Descriptor::checked(memfd_create("weft", MFD_CLOEXEC), "make shared memory");
  if (TEMP_FAILURE_RETRY(ftruncate(file.number(), static_cast<off_t>(bytes))) != 0) {
    fail_with_errno(format("make {} bytes of shared memory", bytes));
  }
  return file;
}

std::size_t size_of_memory_file(const Descriptor& file) {
  struct stat facts {};
  if (fstat(file.number(), &facts) != 0) {
    fail_with_errno("find the size of a peer's shared memory");
  }
  return static_cast<std::size_t>(facts.st_size);
}

MutableBytes map_pages(void* place, int protection, int flags, int descriptor, std::size_t offset,
                       std::size_t bytes) {
  if (bytes == 0) {
    return {};
  }
  void* address = mmap(place, bytes, protection, flags, descriptor, static_cast<off_t>(offset));
  if (address == MAP_FAILED) {
    fail_with_errno(format("map {} bytes of memory", bytes));
  }
  return {static_cast<std::byte*>(address), bytes};
}

// The files of one segment, as its owner or a peer reaches them.
class SegmentFiles {
 public:
  SegmentFiles(const SegmentKey& key, std::size_t bytes_per_file,
               const std::list<SharedDescriptor>& own)
      : key_{key}, bytes_per_file_{bytes_per_file}, first_{own.front().number()}, own_{&own} {}

  SegmentFiles(const SegmentKey& key, std::size_t bytes_per_file, const Descriptor& first)
      : key_{key}, bytes_per_file_{bytes_per_file}, first_{first.number()} {}

  // mmap accepts a range past the end of a file, and touching it would raise SIGBUS.
  Mapping map(std::size_t offset, std::size_t bytes) const {
    if (offset > key_.bytes || bytes > key_.bytes - offset) {
      fail(MPI_ERR_INTERN, "{} bytes at offset {} lie outside a shared segment of {}", bytes,
           offset, key_.bytes);
    }
    if (offset + bytes <= bytes_per_file_) {
      return Mapping::of_file(first_, offset, bytes);
    }
    Mapping whole = Mapping::placeholder(bytes);
    std::size_t start = 0;
    for_each_part(offset, bytes, [&](int file, std::size_t part_offset, std::size_t part_bytes) {
      whole.overlay(start, file, part_offset, part_bytes);
      start += part_bytes;
    });
    return whole;
  }

  // Any other failure means that the call is not supported, and the pages come when they are
  // touched.
  void reserve(std::size_t offset, std::size_t bytes) const {
    for_each_part(offset, bytes, [&](int file, std::size_t part_offset, std::size_t part_bytes) {
      const auto result =
          TEMP_FAILURE_RETRY(fallocate(file, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(part_offset),
                                       static_cast<off_t>(part_bytes)));
      if (result != 0 && (errno == ENOSPC || errno == ENOMEM)) {
        fail(MPI_ERR_NO_MEM, "shared memory is full, with no room for {} more bytes", bytes);
      }
    });
  }

 private:
  template <class Use>
  void for_each_part(std::size_t offset, std::size_t bytes, Use use) const {
    const std::size_t end = offset + bytes;
    while (offset < end) {
      const std::size_t index = offset / bytes_per_file_;
      const std::size_t part_offset = offset % bytes_per_file_;
      const std::size_t part_bytes = std::min(end - offset, bytes_per_file_ - part_offset);
      Descriptor fetched;
      use(file_at(index, fetched), part_offset, part_bytes);
      offset += part_bytes;
    }
  }

  int file_at(std::size_t index, Descriptor& fetched) const {
    if (index == 0) {
      return first_;
    }
    if (own_ != nullptr) {
      return std::next(own_->begin(), static_cast<std::ptrdiff_t>(index))->number();
    }
    fetched = fetch_descriptor({key_.descriptor.server, key_.descriptor.secret + index});
    return fetched.number();
  }

  const SegmentKey& key_;
  std::size_t bytes_per_file_;
  int first_;
  const std::list<SharedDescriptor>* own_ = nullptr;
};

}  // namespace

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
  return Mapping{
      map_pages(nullptr, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0, bytes)};
}

Mapping Mapping::of_file(int descriptor, std::size_t offset, std::size_t bytes) {
  return Mapping{map_pages(nullptr, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset, bytes)};
}

Mapping Mapping::placeholder(std::size_t bytes) {
  return Mapping{map_pages(nullptr, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0, bytes)};
}

void Mapping::overlay(std::size_t start, int descriptor, std::size_t offset,
                      std::size_t bytes) const {
  map_pages(data() + start, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor, offset,
            bytes);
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
    : bytes_per_file_{bytes_per_file_for(bytes)} {
  key_ = {files_.emplace_back(server, make_memory_file(bytes_per_file_)).key(), bytes};
  while (files_.size() * bytes_per_file_ < bytes) {
    files_.emplace_back(server, make_memory_file(bytes_per_file_),
                        key_.descriptor.secret + files_.size());
  }
}

Mapping SharedSegment::map(std::size_t offset, std::size_t bytes) const {
  return SegmentFiles{key_, bytes_per_file_, files_}.map(offset, bytes);
}

void SharedSegment::reserve(std::size_t offset, std::size_t bytes) const {
  SegmentFiles{key_, bytes_per_file_, files_}.reserve(offset, bytes);
}

PeerSegment::PeerSegment(const SegmentKey& key)
    : key_{key},
      first_file_{fetch_descriptor(key.descriptor)},
      bytes_per_file_{size_of_memory_file(first_file_)} {}

Mapping PeerSegment::map(std::size_t offset, std::size_t bytes) const {
  return SegmentFiles{key_, bytes_per_file_, first_file_}.map(offset, bytes);
}

void PeerSegment::reserve(std::size_t offset, std::size_t bytes) const {
  SegmentFiles{key_, bytes_per_file_, first_file_}.reserve(offset, bytes);
}

Mapping attach_segment(const SegmentKey& key) {
  return PeerSegment{key}.map(0, key.bytes);
}

}  // namespace weft::base
