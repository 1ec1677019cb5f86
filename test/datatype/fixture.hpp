// As much of an engine as copies and reductions need, and the places where their data can be.
#pragma once

#include <cstddef>
#include <vector>

#include "base/async/scheduler.hpp"
#include "base/immovable.hpp"
#include "datatype/buffer.hpp"
#include "datatype/type.hpp"
#include "gpu/context_registry.hpp"
#include "support/error_of.hpp"
#include "support/memory.hpp"

namespace weft::test {

enum class Kernels { loaded, missing };

class DatatypeFixture : base::Immovable {
 public:
  explicit DatatypeFixture(Kernels kernels = Kernels::loaded);

  // Runs a task to its end, and throws its error.
  void run(base::Task<> task);

  datatype::Buffer buffer_of(const Memory& memory);

  // Elements whose origin is `origin` bytes into the memory.
  datatype::Buffer buffer_of(const Memory& memory, std::int64_t origin, std::int64_t count,
                             const datatype::Type& type);

 private:
  base::Scheduler scheduler_;
  gpu::ContextRegistry gpu_contexts_;
};

// Host memory, and where there is a GPU also pinned and device memory.
std::vector<MemoryKind> places();

inline datatype::Type& named(MPI_Datatype handle) {
  return *datatype::Type::predefined(handle);
}

datatype::SharedType committed(datatype::TypeMap map);

}  // namespace weft::test
