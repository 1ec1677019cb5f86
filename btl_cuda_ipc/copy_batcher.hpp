// Copies within a GPU context, for messages. A launch takes far longer than a small copy, so those
// that start in one round of progress share a kernel.
#pragma once

#include <memory>

#include "base/async/task.hpp"
#include "datatype/buffer.hpp"

namespace weft::btl_cuda_ipc {

class CopyBatcher {
 public:
  // `from` is contiguous, and both belong to the same context.
  base::Task<> copy(datatype::Buffer to, datatype::Buffer from);

 private:
  struct Batch;

  std::shared_ptr<Batch> newest_;
};

}  // namespace weft::btl_cuda_ipc
