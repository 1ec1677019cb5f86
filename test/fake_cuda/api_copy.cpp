// The driver API: copies, memset and the writing and awaiting of values.
#include <algorithm>
#include <cstring>
#include <limits>
#include <span>
#include <vector>

#include "fake_cuda/driver.hpp"

using namespace weft::fake_cuda;

namespace {

constexpr std::size_t largest_pitch = std::numeric_limits<int>::max();
constexpr unsigned most_batched_operations = 255;

// The bytes that queued work will touch. They are checked at the call, and again when it runs.
class Operand {
 public:
  Operand(Driver& driver, CUdeviceptr address, std::size_t bytes)
      : memory_{&driver.memory}, address_{pointer_to(address)} {
    const Region* region = memory_->find(address_);
    if (region == nullptr) {
      require(address_ != nullptr && !memory_->is_device_address(address_),
              "an address at which nothing is mapped");
      return;
    }
    require(memory_->covers(*region, {address_, bytes}), "a range that leaves its allocation");
    buffer_id_ = region->buffer_id;
    // Pool memory takes the flag, but a copy into it is asynchronous all the same.
    synchronous_ = region->sync_memops && region->kind != Kind::pool;
    owner_ = region->owner;
    if (!region->on_host()) {
      gpu_ = region->import ? region->import->handle().gpu : driver.machine.gpu_of(region->device);
    }
  }

  bool pageable() const { return buffer_id_ == 0; }
  bool on_host() const { return gpu_ == no_gpu; }

  // A call that another context makes obeys only that context's flag.
  bool synchronous() const { return synchronous_ && owner_ == &Driver::current(); }

  Link link_to(const Operand& destination) const {
    if (on_host()) {
      return destination.on_host() ? Link::within_host : Link::to_device;
    }
    if (destination.on_host()) {
      return Link::to_host;
    }
    return gpu_ == destination.gpu_ ? Link::within_device : Link::between_devices;
  }

  // Where the driver itself can reach the bytes.
  std::byte* pointer() const {
    if (pageable()) {
      return address_;
    }
    const Region* region = memory_->find(address_);
    abort_unless(region != nullptr && region->buffer_id == buffer_id_,
                 "memory was freed, unmapped or unregistered with work still queued on it");
    return region->arena == nullptr ? address_ : Arena::hidden_address(address_);
  }

 private:
  static constexpr int no_gpu = -1;

  Memory* memory_;
  std::byte* address_;
  std::uint64_t buffer_id_ = 0;
  int gpu_ = no_gpu;
  bool synchronous_ = false;
  const Context* owner_ = nullptr;
};

struct Rows {
  CUdeviceptr to;
  std::size_t to_pitch;
  CUdeviceptr from;
  std::size_t from_pitch;
  std::size_t bytes;
  std::size_t count;
};

// The stream of an asynchronous call, which also needs a current context.
Stream& stream_for_work(Driver& driver, CUstream handle) {
  Driver::current();
  return driver.stream(handle);
}

void enqueue_rows(Driver& driver, const Rows& rows, CUstream handle) {
  Stream& stream = stream_for_work(driver, handle);
  if (rows.bytes == 0 || rows.count == 0) {
    return;
  }
  const Operand to{driver, rows.to, (rows.count - 1) * rows.to_pitch + rows.bytes};
  const Operand from{driver, rows.from, (rows.count - 1) * rows.from_pitch + rows.bytes};
  require(!to.pageable() && !from.pageable(),
          "an asynchronous copy of pageable memory, for which the real driver would block");
  driver.streams.enqueue(stream, [to, from, rows] {
    std::byte* destination = to.pointer();
    const std::byte* source = from.pointer();
    for (std::size_t row = 0; row < rows.count; ++row) {
      std::memcpy(destination + row * rows.to_pitch, source + row * rows.from_pitch, rows.bytes);
    }
  });
  driver.bytes_moved[from.link_to(to)] += rows.bytes * rows.count;
  driver.link_counters.count_copy(pointer_to(rows.to), pointer_to(rows.from),
                                  rows.bytes * rows.count);
}

CUdeviceptr side_address(CUmemorytype type, const void* host, CUdeviceptr device) {
  require(type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE ||
          type == CU_MEMORYTYPE_UNIFIED);
  return type == CU_MEMORYTYPE_HOST ? address_of(host) : device;
}

void require_pitch(std::size_t pitch, std::size_t row_end) {
  require(pitch >= row_end && pitch <= largest_pitch, "a pitch below the width, or too large");
}

bool finishes_before_returning(const Operand& to) {
  return to.on_host() || to.synchronous() || (Driver::current().flags & CU_CTX_SYNC_MEMOPS) != 0;
}

void copy_on_legacy_stream(Driver& driver, CUdeviceptr destination, CUdeviceptr source,
                           std::size_t bytes) {
  Stream& stream = driver.stream(nullptr);
  driver.streams.check_unsafe_call();
  if (bytes == 0) {
    return;
  }
  const Operand to{driver, destination, bytes};
  const Operand from{driver, source, bytes};
  driver.bytes_moved[from.link_to(to)] += bytes;
  driver.link_counters.count_copy(pointer_to(destination), pointer_to(source), bytes);
  const auto copy = [to, from, bytes] { std::memcpy(to.pointer(), from.pointer(), bytes); };
  const bool from_pinned = from.on_host() && !from.pageable();
  if (finishes_before_returning(to) || from.synchronous() || from_pinned) {
    driver.streams.synchronize(stream);
    copy();
  } else if (from.pageable()) {
    driver.streams.enqueue(stream,
                           [to, staged = std::vector(from.pointer(), from.pointer() + bytes)] {
                             std::memcpy(to.pointer(), staged.data(), staged.size());
                           });
  } else {
    driver.streams.enqueue(stream, copy);
  }
}

Operand enqueue_set(Driver& driver, CUdeviceptr address, unsigned char value, std::size_t bytes,
                    Stream& stream) {
  const Operand to{driver, address, bytes};
  require(!to.pageable(), "a memset of pageable memory");
  driver.streams.enqueue(stream, [to, value, bytes] { std::memset(to.pointer(), value, bytes); });
  return to;
}

Operand word_at(Driver& driver, const Stream& stream, CUdeviceptr address, std::size_t bytes) {
  const Region* region = driver.memory.find(pointer_to(address));
  require(region != nullptr && region->kind != Kind::managed && region->kind != Kind::pool &&
              (region->on_host() || region->device == stream.context->device),
          "a value in memory that is neither registered nor on the stream's device");
  require(address % bytes == 0, "a value at an unaligned address");
  return {driver, address, bytes};
}

template <class Word>
std::function<void()> write_of(Driver& driver, const Stream& stream, CUdeviceptr address,
                               Word value) {
  const Operand to = word_at(driver, stream, address, sizeof value);
  driver.bytes_moved[to.on_host() ? Link::to_host : Link::to_device] += sizeof value;
  return [to, value] {
    __atomic_store_n(reinterpret_cast<Word*>(to.pointer()), value, __ATOMIC_RELEASE);
  };
}

Work wait_of(Driver& driver, const Stream& stream, CUdeviceptr address, cuuint32_t value,
             unsigned flags) {
  require(flags == CU_STREAM_WAIT_VALUE_EQ || flags == CU_STREAM_WAIT_VALUE_AND,
          CUDA_ERROR_NOT_SUPPORTED);
  const auto is_released = [word = word_at(driver, stream, address, sizeof value), value, flags] {
    const cuuint32_t seen =
        __atomic_load_n(reinterpret_cast<cuuint32_t*>(word.pointer()), __ATOMIC_ACQUIRE);
    return flags == CU_STREAM_WAIT_VALUE_EQ ? seen == value : (seen & value) != 0;
  };
  return {[] {}, is_released};
}

Work work_of(Driver& driver, const Stream& stream, const CUstreamBatchMemOpParams& operation) {
  if (operation.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32) {
    const auto& wait = operation.waitValue;
    return wait_of(driver, stream, wait.address, wait.value, wait.flags);
  }
  const auto& write = operation.writeValue;
  require(write.flags == 0);
  if (operation.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32) {
    return {write_of(driver, stream, write.address, write.value)};
  }
  require(operation.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64, CUDA_ERROR_NOT_SUPPORTED);
  return {write_of(driver, stream, write.address, write.value64)};
}

}  // namespace

extern "C" {

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  return call([&](Driver& driver) { copy_on_legacy_stream(driver, to, from, bytes); });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t bytes) {
  return call([&](Driver& driver) { copy_on_legacy_stream(driver, to, address_of(from), bytes); });
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t bytes) {
  return call([&](Driver& driver) { copy_on_legacy_stream(driver, address_of(to), from, bytes); });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return call([&](Driver& driver) { enqueue_rows(driver, {to, 0, from, 0, bytes, 1}, stream); });
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* copy, CUstream stream) {
  return call([&](Driver& driver) {
    require_pitch(copy->srcPitch, copy->srcXInBytes + copy->WidthInBytes);
    require_pitch(copy->dstPitch, copy->dstXInBytes + copy->WidthInBytes);
    const CUdeviceptr to = side_address(copy->dstMemoryType, copy->dstHost, copy->dstDevice);
    const CUdeviceptr from = side_address(copy->srcMemoryType, copy->srcHost, copy->srcDevice);
    const Rows rows{.to = to + copy->dstY * copy->dstPitch + copy->dstXInBytes,
                    .to_pitch = copy->dstPitch,
                    .from = from + copy->srcY * copy->srcPitch + copy->srcXInBytes,
                    .from_pitch = copy->srcPitch,
                    .bytes = copy->WidthInBytes,
                    .count = copy->Height};
    enqueue_rows(driver, rows, stream);
  });
}

CUresult cuMemsetD8(CUdeviceptr address, unsigned char value, std::size_t bytes) {
  return call([&](Driver& driver) {
    Stream& stream = driver.stream(nullptr);
    if (bytes != 0 &&
        finishes_before_returning(enqueue_set(driver, address, value, bytes, stream))) {
      driver.streams.synchronize(stream);
    }
  });
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, std::size_t bytes,
                         CUstream handle) {
  return call([&](Driver& driver) {
    enqueue_set(driver, address, value, bytes, stream_for_work(driver, handle));
  });
}

CUresult cuStreamWriteValue32(CUstream handle, CUdeviceptr address, cuuint32_t value,
                              unsigned flags) {
  return call([&](Driver& driver) {
    require(flags == CU_STREAM_WRITE_VALUE_DEFAULT ||
            flags == CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
    Stream& stream = stream_for_work(driver, handle);
    driver.streams.enqueue(stream, write_of(driver, stream, address, value));
  });
}

CUresult cuStreamWaitValue32(CUstream handle, CUdeviceptr address, cuuint32_t value,
                             unsigned flags) {
  return call([&](Driver& driver) {
    Stream& stream = stream_for_work(driver, handle);
    driver.streams.enqueue(stream, wait_of(driver, stream, address, value, flags));
  });
}

CUresult cuStreamBatchMemOp(CUstream handle, unsigned count, CUstreamBatchMemOpParams* operations,
                            unsigned flags) {
  return call([&](Driver& driver) {
    require(count != 0 && count <= most_batched_operations && flags == 0);
    Stream& stream = stream_for_work(driver, handle);
    std::vector<Work> batch;
    for (const CUstreamBatchMemOpParams& operation : std::span{operations, count}) {
      batch.push_back(work_of(driver, stream, operation));
    }
    for (Work& work : batch) {
      driver.streams.enqueue(stream, std::move(work));
    }
  });
}

}  // extern "C"
