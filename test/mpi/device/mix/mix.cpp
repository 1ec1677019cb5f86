#include "mpi/device/mix/mix.hpp"

#include <optional>

#include "mpi/device/device_traffic.hpp"

namespace weft::test::mix {
namespace {

// The kernel has one small block.
constexpr std::size_t most_bytes_for_kernel = 256 * base::kibibyte;

MPI_Comm split_world(int colour, int key) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, colour, key, &comm);
  return comm;
}

}  // namespace

Mix::Mix(std::uint64_t seed)
    : shared{seed},
      own{seed_of(shared.next(), rank())},
      buffers{own.next()},
      communicators{split_world(0, 0), split_world(0, -rank()), split_world(rank() % 2, 0),
                    split_world(rank() == 0 ? 0 : 1, 0)},
      device_{own_device()},
      counter_{Memory::holding(MemoryKind::device, Words{0}, {.device = own_device()})} {
  CUDA(cuStreamCreate)(&writing_stream_, CU_STREAM_NON_BLOCKING);
  CUDA(cuStreamCreate)(&background_stream_, CU_STREAM_NON_BLOCKING);
}

Mix::~Mix() {
  CUDA(cuStreamDestroy).attempt(writing_stream_);
  CUDA(cuStreamDestroy).attempt(background_stream_);
  for (MPI_Comm& comm : communicators) {
    MPI_Comm_free(&comm);
  }
}

// Some protocols are chosen only if all ranks have the same kind, and most often cudaMalloc's.
void Mix::begin_step() {
  const std::vector<MemoryKind> kinds = memory_kinds();
  const MemoryKind common = kinds[shared.between(0, kinds.size() - 1)];
  const MemoryKind individual = kinds[own.between(0, kinds.size() - 1)];
  buffers.begin_step(shared.among<std::optional<MemoryKind>>(
      {MemoryKind::device, MemoryKind::device, common, common, individual, std::nullopt}));
  if (own.one_in(40)) {
    buffers.free_all();
  } else if (own.one_in(2)) {
    buffers.free_one();
  }
}

void Mix::write(const Slice& slice) {
  Memory& memory = slice.buffer->memory;
  const bool suits_kernel = memory.kind() != MemoryKind::host && slice.offset % word_bytes == 0 &&
                            slice.size >= word_bytes && slice.size <= most_bytes_for_kernel;
  if (suits_kernel && own.one_in(4)) {
    // The copy leaves each word too large by one, and the kernel subtracts that.
    std::vector<std::byte> bytes{slice.expected().begin(), slice.expected().end()};
    Words words = words_of(bytes);
    add_multiple(words, Words(words.size(), 1));
    base::copy_bytes(bytes.data(), bytes_of(words));
    memory.write(bytes, slice.offset);
    auto* const data = reinterpret_cast<std::uint32_t*>(slice.data());
    kernel_.launch(writing_stream_, {data, data, words.size(), ~std::uint32_t{0}});
    CUDA(cuStreamSynchronize)(writing_stream_);
  } else if (slice.size > 0) {
    memory.write(slice.expected(), slice.offset);
  }
}

void Mix::use_cuda() {
  const int choice = own.below(40);
  if (choice == 0) {
    buffers.free_one();
  } else if (choice <= 2) {
    CUDA(cuCtxSynchronize)();
  } else if (choice <= 4) {
    auto* const count = reinterpret_cast<std::uint32_t*>(counter_.data());
    kernel_.launch(background_stream_, {count, count, 1, 1});
    ++background_kernels_;
  }
}

std::vector<MPI_Status> Mix::complete(std::vector<MPI_Request>& requests) {
  const int count = static_cast<int>(requests.size());
  std::vector<MPI_Status> statuses(count);
  const int way = own.below(4);
  if (way == 0) {
    for (int done = 0; done == 0;) {
      MPI_Testall(count, requests.data(), &done, statuses.data());
    }
  } else if (way == 1) {
    for (int index = count - 1; index >= 0; --index) {
      MPI_Wait(&requests[index], &statuses[index]);
      use_cuda();
    }
  } else {
    MPI_Waitall(count, requests.data(), statuses.data());
  }
  return statuses;
}

void Mix::finish() {
  buffers.free_all();
  CUDA(cuStreamSynchronize)(background_stream_);
  CHECK(counter_.mismatch(bytes_of({background_kernels_})) == "");
}

}  // namespace weft::test::mix
