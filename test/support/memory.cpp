#include "support/memory.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <ostream>

#include "base/error.hpp"
#include "support/allocation.hpp"

namespace weft::test {
namespace {

constexpr std::size_t guard_bytes = 256;

class HostAllocation final : public Allocation {
 public:
  explicit HostAllocation(std::size_t bytes)
      : start_{static_cast<std::byte*>(operator new(bytes, alignment))} {}
  ~HostAllocation() override { operator delete(start_, alignment); }

  std::byte* start() const override { return start_; }
  void copy(std::byte* to, base::Bytes from) const override { base::copy_bytes(to, from); }

  void set(base::MutableBytes bytes, std::byte value) const override {
    std::memset(bytes.data(), std::to_integer<int>(value), bytes.size());
  }

 private:
  static constexpr std::align_val_t alignment{256};

  std::byte* start_;
};

std::unique_ptr<Allocation> allocate_blank(MemoryKind kind, std::size_t bytes, int device) {
  std::unique_ptr<Allocation> allocation;
  if (kind == MemoryKind::host) {
    allocation = std::make_unique<HostAllocation>(bytes);
  } else {
    allocation = allocate_from_driver(kind, bytes, device);
  }
  allocation->set({allocation->start(), bytes}, Memory::blank);
  return allocation;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, MemoryKind kind) {
  constexpr std::array names{"host", "pinned",         "managed",         "device",         "pool",
                             "vmm",  "exportable vmm", "vmm on the host", "exportable pool"};
  return stream << names.at(static_cast<std::size_t>(kind));
}

std::vector<MemoryKind> memory_kinds() {
  using enum MemoryKind;
  if (device_count() == 0) {
    return {host};
  }
  std::vector kinds{host, pinned, managed, device, pool, vmm, vmm_exportable};
  if (has_vmm_on_host()) {
    kinds.push_back(vmm_on_host);
  }
  return kinds;
}

std::vector<MemoryKind> host_and_device() {
  if (device_count() == 0) {
    return {MemoryKind::host};
  }
  return {MemoryKind::host, MemoryKind::device};
}

Memory::Memory(MemoryKind kind, std::size_t bytes, Placement placement)
    : kind_{kind},
      size_{bytes},
      allocation_{
          allocate_blank(kind, placement.offset + bytes + 2 * guard_bytes, placement.device)},
      data_{allocation_->start() + placement.offset + guard_bytes} {}

Memory::Memory(Memory&& other) noexcept = default;
Memory& Memory::operator=(Memory&& other) noexcept = default;
Memory::~Memory() = default;

void Memory::write(base::Bytes bytes, std::size_t offset) {
  check_range(offset, bytes.size());
  allocation_->copy(data_ + offset, bytes);
}

void Memory::clear() {
  allocation_->set({data_, size_}, blank);
}

void Memory::read_into(base::MutableBytes bytes, std::size_t offset) const {
  check_range(offset, bytes.size());
  allocation_->copy(bytes.data(), {data_ + offset, bytes.size()});
}

std::string Memory::mismatch(base::Bytes expected) const {
  std::vector<std::byte> actual(expected.size());
  read_into(actual);
  const std::string report = test::mismatch(actual, expected);
  return report.empty() ? stray_write(expected.size()) : report;
}

bool Memory::guards_intact() const {
  return stray_write(size_).empty();
}

// Names the first byte that is not blank, outside the first `used` of the buffer.
std::string Memory::stray_write(std::size_t used) const {
  const base::Bytes before{data_ - guard_bytes, data_};
  const base::Bytes after{data_ + used, data_ + size_ + guard_bytes};
  for (const base::Bytes part : {before, after}) {
    std::vector<std::byte> actual(part.size());
    allocation_->copy(actual.data(), part);
    const auto stray =
        std::find_if(actual.begin(), actual.end(), [](std::byte value) { return value != blank; });
    if (stray != actual.end()) {
      return base::format("byte {} was written, which is outside the {} expected",
                          (part.data() - data_) + (stray - actual.begin()), used);
    }
  }
  return "";
}

void Memory::check_range(std::size_t offset, std::size_t bytes) const {
  if (offset > size_ || bytes > size_ - offset) {
    base::fail(MPI_ERR_ARG, "{} bytes at {} do not fit the test's buffer of {}", bytes, offset,
               size_);
  }
}

}  // namespace weft::test
