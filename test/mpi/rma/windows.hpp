// What the tests of windows share: a window of unsigned ints, of any flavour and kind of memory.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <ostream>
#include <vector>

#include "base/immovable.hpp"
#include "mpi/comm/communicators.hpp"
#include "support/mpi.hpp"

namespace weft::test {

using Words = std::vector<unsigned>;

inline Placement own_placement() {
  return {.device = rank() % std::max(device_count(), 1)};
}

struct WindowKind {
  int flavor;
  MemoryKind memory = MemoryKind::host;

  friend std::ostream& operator<<(std::ostream& stream, const WindowKind& kind) {
    return stream << "flavour " << kind.flavor << " in " << kind.memory << " memory";
  }
};

inline std::vector<WindowKind> window_kinds(const std::vector<MemoryKind>& memories) {
  std::vector<WindowKind> kinds{{MPI_WIN_FLAVOR_ALLOCATE}};
  if (world_shares_memory()) {
    kinds.push_back({MPI_WIN_FLAVOR_SHARED});
  }
  for (const MemoryKind memory : memories) {
    kinds.push_back({MPI_WIN_FLAVOR_CREATE, memory});
    kinds.push_back({MPI_WIN_FLAVOR_DYNAMIC, memory});
  }
  return kinds;
}

inline Info info_with(const char* key, const char* value) {
  Info info;
  MPI_Info_create(info.out());
  MPI_Info_set(info, key, value);
  return info;
}

// Every rank's part starts as `initial`. Making and destroying one are collective.
class Window : base::Immovable {
 public:
  Window(WindowKind kind, const Words& initial, MPI_Info info = MPI_INFO_NULL)
      : words_{initial.size()} {
    const auto bytes = static_cast<MPI_Aint>(words_ * sizeof(unsigned));
    if (kind.flavor == MPI_WIN_FLAVOR_ALLOCATE || kind.flavor == MPI_WIN_FLAVOR_SHARED) {
      const auto allocate =
          kind.flavor == MPI_WIN_FLAVOR_SHARED ? MPI_Win_allocate_shared : MPI_Win_allocate;
      allocate(bytes, sizeof(unsigned), info, MPI_COMM_WORLD, &data_, &handle_);
      std::ranges::copy(initial, data_);
    } else {
      memory_ = Memory::holding(kind.memory, initial, own_placement());
      data_ = reinterpret_cast<unsigned*>(memory_->data());
      expose(kind.flavor, bytes, info);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }

  ~Window() { MPI_Win_free(&handle_); }

  operator MPI_Win() const { return handle_; }
  unsigned* data() const { return data_; }

  // The displacement of a rank's word.
  MPI_Aint at(int target, MPI_Aint index) const {
    return bases_.empty() ? index : bases_[target] + index * MPI_Aint{sizeof(unsigned)};
  }

  Words read() const { return memory_ ? memory_->read<unsigned>() : Words{data_, data_ + words_}; }
  bool guards_intact() const { return !memory_ || memory_->guards_intact(); }

  // Reads once every rank has got here from its last passive epoch, and lets none go on before.
  Words read_after_all() const {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(handle_);
    Words words = read();
    MPI_Barrier(MPI_COMM_WORLD);
    return words;
  }

 private:
  void expose(int flavor, MPI_Aint bytes, MPI_Info info) {
    if (flavor == MPI_WIN_FLAVOR_CREATE) {
      MPI_Win_create(data_, bytes, sizeof(unsigned), info, MPI_COMM_WORLD, &handle_);
      return;
    }
    MPI_Win_create_dynamic(info, MPI_COMM_WORLD, &handle_);
    MPI_Win_attach(handle_, data_, bytes);
    MPI_Aint own = 0;
    MPI_Get_address(data_, &own);
    bases_.resize(size());
    MPI_Allgather(&own, 1, MPI_AINT, bases_.data(), 1, MPI_AINT, MPI_COMM_WORLD);
  }

  std::size_t words_;
  std::optional<Memory> memory_;
  unsigned* data_ = nullptr;
  std::vector<MPI_Aint> bases_;  // Of a dynamic window.
  MPI_Win handle_ = MPI_WIN_NULL;
};

inline int next_rank() {
  return (rank() + 1) % size();
}

}  // namespace weft::test
