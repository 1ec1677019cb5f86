#include "gpu/allocation.hpp"

#include <array>

#include "gpu/cuda/driver.hpp"

namespace weft::gpu {

Allocation allocation_at(const Driver& driver, const void* address) {
  using enum cu::PointerAttribute;
  static constexpr std::array questions{buffer_id,  range_start,           range_size,
                                        is_managed, is_legacy_ipc_capable, sync_memops};
  Allocation allocation;

  // The driver writes each of its booleans as an integer.
  unsigned managed = 0;
  unsigned ipc_capable = 0;
  unsigned synchronous = 0;
  std::array<void*, questions.size()> answers{&allocation.buffer_id, &allocation.start,
                                              &allocation.bytes,     &managed,
                                              &ipc_capable,          &synchronous};
  if (driver.pointer_get_attributes.attempt(questions.size(), questions.data(), answers.data(),
                                            address) != cu::Result::success) {
    return {};
  }
  allocation.managed = managed != 0;
  allocation.has_ipc_handle = ipc_capable != 0;
  allocation.has_synchronous_copies = synchronous != 0;
  return allocation;
}

std::uint64_t buffer_id_at(const Driver& driver, const void* address) {
  static constexpr cu::PointerAttribute question = cu::PointerAttribute::buffer_id;
  std::uint64_t buffer_id = 0;
  void* answer = &buffer_id;
  driver.pointer_get_attributes.attempt(1, &question, &answer, address);
  return buffer_id;
}

}  // namespace weft::gpu
