// The atomic read-modify-write behind every call of the accumulate family.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/async/task.hpp"
#include "base/bytes.hpp"
#include "datatype/buffer.hpp"
#include "datatype/op/host_reduction.hpp"
#include "datatype/op/operator.hpp"
#include "datatype/type.hpp"
#include "mpi/rma/spin_lock.hpp"

namespace weft::rma {

using datatype::Buffer;

// What becomes of each element. Plain data, so that it can be sent to the element's owner.
struct Accumulate {
  enum class Kind : std::uint8_t { combine, replace, no_op, replace_if_expected };

  // Throws MPI_ERR_OP for a user's operator, and for one that is not defined on the type.
  static Accumulate of(const datatype::Operator& op, const datatype::Type& type);

  // For MPI_Compare_and_swap, with `expected` yet to be filled. Throws for a derived type.
  static Accumulate comparing(const datatype::Type& type);

  bool takes_operand() const { return kind != Kind::no_op; }

  // Large accumulates are applied this many bytes at a time, which bounds both their temporary
  // memory and how long others wait for the spin lock.
  std::size_t step_bytes(bool on_device) const;

  // A step on the host stays in the second-level cache, and one on a GPU outlasts its launch.
  static constexpr std::size_t host_step_bytes = 256 * base::kibibyte;
  static constexpr std::size_t device_step_bytes = 16 * base::mebibyte;

  Kind kind = Kind::no_op;
  datatype::OpKind operation{};
  datatype::Primitive element{.bytes = 1};
  std::array<std::byte, 16> expected{};
};

// Each is as long as the target buffer, or else empty because the accumulate does not use it.
struct Operands {
  Buffer operand;
  Buffer result;  // Gets what the target buffer held before.

  bool are_host_spans() const { return operand.is_host_span() && result.is_host_span(); }
  Operands slice(std::size_t start, std::size_t length) const;
};

// An accumulate on host memory, with its loop chosen.
class HostAccumulate {
 public:
  HostAccumulate() = default;
  explicit HostAccumulate(const Accumulate& accumulate);

  const Accumulate& accumulate() const { return accumulate_; }

  // The caller holds the spin lock. `result` may be null. Returns whether it wrote to the target.
  bool apply(const std::byte* operand, std::byte* result, base::MutableBytes target_buffer) const {
    if (result != nullptr) {
      std::memmove(result, target_buffer.data(), target_buffer.size());
    }
    if (combine_ != nullptr) {
      combine_(target_buffer.data(), operand, target_buffer.data(), target_buffer.size());
      return true;
    }
    return replace_if_due(operand, target_buffer);
  }

 private:
  bool replace_if_due(const std::byte* operand, base::MutableBytes target_buffer) const;

  Accumulate accumulate_;
  datatype::HostReduction combine_ = nullptr;
};

// The same in one step, for host spans.
bool apply_on_host(const Accumulate& accumulate, const Operands& operands,
                   base::MutableBytes target_buffer);

// For any buffers. It takes the spin lock for each step.
base::Task<> apply(Accumulate accumulate, Operands operands, Buffer target_buffer,
                   SpinLock& spin_lock);

}  // namespace weft::rma
