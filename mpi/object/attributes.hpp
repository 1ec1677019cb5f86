// The values that users cache on communicators, datatypes and windows, and their keys.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/async/engine_lock.hpp"
#include "base/immovable.hpp"
#include "mpi/object/object_kind.hpp"

namespace weft::mpi {

struct AttributeKey {
  // Each returns an MPI error code. A copy that leaves `copy` empty drops the attribute.
  using Copy = std::function<int(AnyHandle from, int key, void* value, std::optional<void*>& copy)>;
  using Delete = std::function<int(AnyHandle owner, int key, void* value)>;

  ObjectKind kind;
  Copy on_copy;      // Null: a duplicate does not get the attribute.
  Delete on_delete;  // Null: nothing needs doing.
  int number = 0;
};

// A freed key keeps its number, and its callbacks, for as long as an attribute uses it.
class AttributeKeys : base::Immovable {
 public:
  // Returns the key's number.
  int add(AttributeKey key);

  // Both throw MPI_ERR_KEYVAL unless users made the key, and for objects of this kind.
  std::shared_ptr<const AttributeKey> find(int number, ObjectKind kind) const;
  void free(int number, ObjectKind kind);

 private:
  // Above every predefined key of the ABI.
  static constexpr int first_number = 1024;

  struct Slot {
    std::weak_ptr<const AttributeKey> key;
    std::shared_ptr<const AttributeKey> until_freed;
  };

  void forget_unused();

  std::unordered_map<int, Slot> slots_;
  std::size_t slots_after_sweep_ = 0;
  int next_number_ = first_number;
};

// The attributes of one object. Callbacks run with the lock released, and may change them. One that
// fails makes the call throw its code, and an attribute whose deletion failed stays.
class Attributes : base::Immovable {
 public:
  // The object as callbacks see it, and the lock that its caller holds.
  struct Owner {
    AnyHandle handle;
    base::EngineLock& lock;
  };

  bool empty() const { return lists_->entries.empty(); }
  std::optional<void*> find(const AttributeKey& key) const;

  void set(Owner owner, std::shared_ptr<const AttributeKey> key, void* value);
  void erase(Owner owner, const AttributeKey& key);

  // Deletes the newest first, as MPI_Finalize must for MPI_COMM_SELF. The destructor calls nothing.
  void clear(Owner owner);

  // Gives `copies` what the keys' copy callbacks return. It keeps the earlier ones if one fails.
  void copy_to(Owner owner, Attributes& copies) const;

 private:
  struct Entry {
    std::shared_ptr<const AttributeKey> key;
    void* value;
  };

  struct Lists {
    std::optional<void*> find(const AttributeKey& key) const;
    void append(Entry entry) { insert(next_position++, std::move(entry)); }
    void insert(std::uint64_t position, Entry entry);
    void erase(Owner owner, const AttributeKey& key);

    std::map<std::uint64_t, Entry> entries;  // By position, which grows with each that is set.
    std::unordered_map<const AttributeKey*, std::uint64_t> positions;
    std::uint64_t next_position = 0;
    std::vector<Entry> leaving;  // Their delete callbacks are running, and can still read them.
  };

  // A call that runs callbacks copies this pointer, because a callback may free the object.
  std::shared_ptr<Lists> lists_ = std::make_shared<Lists>();
};

}  // namespace weft::mpi
