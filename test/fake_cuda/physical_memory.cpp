#include "fake_cuda/physical_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <span>
#include <string>

namespace weft::fake_cuda {

struct ExportRecord {
  std::atomic<std::uint64_t> address;  // Zero once the allocation has been freed.
  std::atomic<std::uint64_t> importers;
  std::uint64_t offset;  // Zero while the record is unused.
  IpcHandle handle;      // Without an address. Only for an allocation that has had a descriptor.
};

namespace {

constexpr std::size_t table_bytes = 4 * base::mebibyte;

// Offsets are never reused, and only the pages in use cost memory.
constexpr off_t file_bytes = off_t{1} << 50;

int create_file() {
  const int file = memfd_create("fake-cuda-memory", MFD_CLOEXEC);
  abort_unless(file >= 0 && ftruncate(file, file_bytes) == 0, "cannot create device memory");
  return file;
}

base::Descriptor reopen(int process, int descriptor) {
  const std::string path = "/proc/" + std::to_string(process) + "/fd/" + std::to_string(descriptor);
  return base::Descriptor{open(path.c_str(), O_RDWR | O_CLOEXEC)};
}

struct flock lock_on(const Extent& extent, short type) {
  return {.l_type = type,
          .l_whence = SEEK_SET,
          .l_start = static_cast<off_t>(extent.offset),
          .l_len = 1};
}

IpcHandle handle_behind(int descriptor) {
  IpcHandle handle;
  const off_t position = lseek(descriptor, 0, SEEK_CUR);
  require(position > 0 && pread(descriptor, &handle, sizeof handle, position) == sizeof handle &&
          handle.bytes != 0);
  return handle;
}

template <class Condition>
ExportRecord* find_record(const base::Mapping& table, Condition condition) {
  const std::span records{reinterpret_cast<ExportRecord*>(table.data()),
                          table_bytes / sizeof(ExportRecord)};
  const auto found = std::find_if(records.begin(), records.end(), condition);
  require(found != records.end(), CUDA_ERROR_MAP_FAILED);
  return &*found;
}

}  // namespace

PhysicalMemory::PhysicalMemory(const Machine& machine)
    : machine_{machine},
      file_{create_file()},
      table_{base::Mapping::of_file(file(), 0, table_bytes)},
      next_offset_{table_bytes} {}

std::shared_ptr<Extent> PhysicalMemory::allocate(CUdevice device, std::size_t bytes) {
  require(bytes <= machine_.memory_bytes - bytes_held(device), CUDA_ERROR_OUT_OF_MEMORY);
  const Extent extent{device, next_offset_, base::round_up(bytes, base::page_bytes())};
  next_offset_ += extent.bytes;
  held_.at(device) += extent.bytes;

  const auto free = [this](Extent* pointer) {
    const std::unique_ptr<Extent> freed{pointer};
    if (freed->record != nullptr) {
      freed->record->address = 0;
    }
    freed_.push_back(*freed);
    reclaim();
  };
  return {new Extent{extent}, free};
}

IpcHandle PhysicalMemory::export_as(Extent& extent, base::Bytes addresses) {
  record_of(extent).address = address_of(addresses.data());
  return {address_of(addresses.data()), addresses.size(), getpid(), file(),
          machine_.gpu_of(extent.device)};
}

base::Descriptor PhysicalMemory::export_descriptor(Extent& extent) {
  base::Descriptor descriptor = reopen(getpid(), file());
  require(descriptor.is_open(), CUDA_ERROR_OPERATING_SYSTEM);
  IpcHandle& handle = record_of(extent).handle;
  handle = {0, extent.bytes, getpid(), file(), machine_.gpu_of(extent.device)};
  const struct flock lock = lock_on(extent, F_RDLCK);
  const off_t position = reinterpret_cast<std::byte*>(&handle) - table_.data();
  abort_unless(fcntl(descriptor.number(), F_OFD_SETLK, &lock) == 0 &&
                   lseek(descriptor.number(), position, SEEK_SET) == position,
               "cannot make a shareable handle");
  return descriptor;
}

ExportRecord& PhysicalMemory::record_of(Extent& extent) {
  if (extent.record == nullptr) {
    extent.record =
        find_record(table_, [](const ExportRecord& record) { return record.offset == 0; });
    extent.record->offset = extent.offset;
  }
  return *extent.record;
}

// An importer counts itself before it closes its descriptor, so the lock is looked at first.
bool PhysicalMemory::is_held_elsewhere(const Extent& extent) const {
  struct flock lock = lock_on(extent, F_WRLCK);
  const bool has_descriptor =
      extent.is_shareable && fcntl(file(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  return has_descriptor || extent.record->importers != 0;
}

std::size_t PhysicalMemory::bytes_held(CUdevice device) {
  reclaim();
  return held_.at(device);
}

void PhysicalMemory::reclaim() {
  std::erase_if(freed_, [this](const Extent& extent) {
    if (extent.record != nullptr) {
      if (is_held_elsewhere(extent)) {
        return false;
      }
      extent.record->offset = 0;
    }
    fallocate(file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(extent.offset),
              static_cast<off_t>(extent.bytes));
    held_.at(extent.device) -= extent.bytes;
    return true;
  });
}

Import::File::File(int process, int remote_descriptor) {
  descriptor = reopen(process, remote_descriptor);
  require(descriptor.is_open(), CUDA_ERROR_INVALID_HANDLE);
  table = base::Mapping::of_file(descriptor.number(), 0, table_bytes);
}

// All imports from one process share a descriptor, so that their number is not limited.
std::shared_ptr<Import::File> Import::file_of(int exporter, int holder, int descriptor) {
  static auto& files = *new std::map<int, std::weak_ptr<File>>;
  std::shared_ptr<File> file = files[exporter].lock();
  if (file == nullptr) {
    file = std::make_shared<File>(holder, descriptor);
    files[exporter] = file;
  }
  return file;
}

Import::Import(const IpcHandle& handle)
    : handle_{handle},
      file_{file_of(handle.process, handle.process, handle.file)},
      record_{find_record(file_->table, [&](const ExportRecord& record) {
        return record.address == handle.address;
      })} {
  ++record_->importers;
}

Import::Import(int descriptor)
    : handle_{handle_behind(descriptor)},
      file_{file_of(handle_.process, getpid(), descriptor)},
      record_{reinterpret_cast<ExportRecord*>(file_->table.data()) +
              lseek(descriptor, 0, SEEK_CUR) / sizeof(ExportRecord)} {
  ++record_->importers;
}

Import::~Import() {
  --record_->importers;
}

std::size_t Import::offset() const {
  return record_->offset;
}

}  // namespace weft::fake_cuda
