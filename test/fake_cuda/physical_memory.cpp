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
};

namespace {

constexpr std::size_t table_bytes = base::mebibyte;

// Offsets are never reused, and only the pages in use cost memory.
constexpr off_t file_bytes = off_t{1} << 50;

int create_file() {
  const int file = memfd_create("fake-cuda-memory", MFD_CLOEXEC);
  abort_unless(file >= 0 && ftruncate(file, file_bytes) == 0, "cannot create device memory");
  return file;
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
  if (extent.record == nullptr) {
    extent.record =
        find_record(table_, [](const ExportRecord& record) { return record.offset == 0; });
    extent.record->offset = extent.offset;
    extent.record->address = address_of(addresses.data());
  }
  return {address_of(addresses.data()), addresses.size(), getpid(), file(),
          machine_.gpu_of(extent.device)};
}

std::size_t PhysicalMemory::bytes_held(CUdevice device) {
  reclaim();
  return held_.at(device);
}

void PhysicalMemory::reclaim() {
  std::erase_if(freed_, [this](const Extent& extent) {
    if (extent.record != nullptr) {
      if (extent.record->importers != 0) {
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
  const std::string path =
      "/proc/" + std::to_string(process) + "/fd/" + std::to_string(remote_descriptor);
  descriptor = base::Descriptor{open(path.c_str(), O_RDWR | O_CLOEXEC)};
  require(descriptor.is_open(), CUDA_ERROR_INVALID_HANDLE);
  table = base::Mapping::of_file(descriptor.number(), 0, table_bytes);
}

// All imports from one process share a descriptor, so that their number is not limited.
std::shared_ptr<Import::File> Import::file_of(const IpcHandle& handle) {
  static auto& files = *new std::map<int, std::weak_ptr<File>>;
  std::shared_ptr<File> file = files[handle.process].lock();
  if (file == nullptr) {
    file = std::make_shared<File>(handle.process, handle.file);
    files[handle.process] = file;
  }
  return file;
}

Import::Import(const IpcHandle& handle)
    : handle_{handle},
      file_{file_of(handle)},
      record_{find_record(file_->table, [&](const ExportRecord& record) {
        return record.address == handle.address;
      })} {
  ++record_->importers;
}

Import::~Import() {
  --record_->importers;
}

std::size_t Import::offset() const {
  return record_->offset;
}

}  // namespace weft::fake_cuda
