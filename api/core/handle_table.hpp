// The handles of users' objects: small integers that index a table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace weft::api {

template <class Handle>
std::uintptr_t bits_of(Handle handle) {
  return reinterpret_cast<std::uintptr_t>(handle);
}

// Every handle fits an int, so converting either way is a cast.
template <class To, class From>
To convert_handle(From from) {
  if constexpr (std::is_pointer_v<To>) {
    // A handle is never dereferenced.
    return reinterpret_cast<To>(static_cast<std::uintptr_t>(from));
  } else {
    return static_cast<To>(bits_of(from));
  }
}

// A handle is a slot's index under a generation from 1 to 127. So it lies above every predefined
// handle, and a freed one is recognised as such until its slot has been reused 127 times.
// `Owner` is a smart pointer.
template <class Handle, class Owner>
class HandleTable {
 public:
  using Object = std::remove_reference_t<decltype(*std::declval<Owner>())>;

  Handle add(Owner owner) {
    if (free_slot_ == none) [[unlikely]] {
      grow();
    }
    Slot& slot = slots_[free_slot_];
    free_slot_ = slot.next_free;
    slot.owner = std::move(owner);
    slot.copies = 1;
    return convert_handle<Handle>(slot.handle);
  }

  // Null for a handle that is predefined, freed or wild.
  Object* find(Handle handle) const {
    const std::size_t index = bits_of(handle) & index_mask;
    const bool current = index < slots_.size() && slots_[index].handle == bits_of(handle);
    return current ? slots_[index].owner.get() : nullptr;
  }

  // The rest take a handle that find() knows.
  const Owner& owner(Handle handle) const { return slots_[bits_of(handle) & index_mask].owner; }

  // A handle that the user is given again must be freed once more.
  void share(Handle handle) { ++slots_[bits_of(handle) & index_mask].copies; }
  bool shared(Handle handle) const { return slots_[bits_of(handle) & index_mask].copies > 1; }

  // Returns the object if that was the last copy of its handle, and otherwise null.
  Owner release(Handle handle) {
    const auto index = static_cast<std::uint32_t>(bits_of(handle) & index_mask);
    Slot& slot = slots_[index];
    if (--slot.copies != 0) {
      return {};
    }
    slot.handle = slot.handle >= last_generation ? generation + index : slot.handle + generation;
    slot.next_free = std::exchange(free_slot_, index);
    return std::exchange(slot.owner, {});
  }

  // A copy, so that the table may change while the caller goes through it.
  std::vector<Owner> owners() const {
    std::vector<Owner> all;
    for (const Slot& slot : slots_) {
      if (slot.owner) {
        all.push_back(slot.owner);
      }
    }
    return all;
  }

 private:
  static constexpr std::uint32_t generation = 1U << 24;
  static constexpr std::uint32_t last_generation = 127 * generation;
  static constexpr std::uint32_t index_mask = generation - 1;
  static constexpr std::uint32_t none = generation;

  struct Slot {
    std::uint32_t handle;
    std::uint32_t next_free = none;
    std::size_t copies = 0;
    Owner owner;
  };

  [[gnu::noinline]] void grow() {
    const auto index = static_cast<std::uint32_t>(slots_.size());
    if (index == generation) {
      base::fail(MPI_ERR_NO_MEM, "all {} handles of this kind are in use; free some", index);
    }
    slots_.push_back({.handle = generation + index});
    free_slot_ = index;
  }

  std::vector<Slot> slots_;
  std::uint32_t free_slot_ = none;
};

}  // namespace weft::api
