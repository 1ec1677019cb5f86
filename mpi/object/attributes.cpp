#include "mpi/object/attributes.hpp"

#include <mpi.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.hpp"

namespace weft::mpi {
namespace {

void check_callback(int code, std::string_view which, const AttributeKey& key) {
  if (code != MPI_SUCCESS) {
    base::fail(code, "the {} callback of attribute key {} returned error code {}", which,
               key.number, code);
  }
}

template <class Entry>
auto position_in(const std::vector<Entry>& entries, const AttributeKey& key) {
  return std::find_if(entries.begin(), entries.end(),
                      [&](const Entry& entry) { return entry.key.get() == &key; });
}

}  // namespace

int AttributeKeys::add(AttributeKey key) {
  if (next_number_ == std::numeric_limits<int>::max()) {
    base::fail(MPI_ERR_OTHER, "a process can create {} attribute keys, and this one has",
               next_number_ - first_number);
  }
  forget_unused();
  key.number = next_number_++;
  const auto shared = std::make_shared<const AttributeKey>(std::move(key));
  slots_.emplace(shared->number, Slot{shared, shared});
  return shared->number;
}

std::shared_ptr<const AttributeKey> AttributeKeys::find(int number, ObjectKind kind) const {
  const auto slot = slots_.find(number);
  auto key = slot == slots_.end() ? nullptr : slot->second.key.lock();
  if (key == nullptr) {
    base::fail(MPI_ERR_KEYVAL, "attribute key {} is predefined, freed or was never created",
               number);
  }
  if (key->kind != kind) {
    base::fail(MPI_ERR_KEYVAL, "attribute key {} was created for a {}, not for a {}", number,
               name_of(key->kind), name_of(kind));
  }
  return key;
}

void AttributeKeys::free(int number, ObjectKind kind) {
  Slot& slot = slots_.at(find(number, kind)->number);
  if (slot.until_freed == nullptr) {
    base::fail(MPI_ERR_KEYVAL, "attribute key {} has been freed already", number);
  }
  slot.until_freed = nullptr;
}

// Sweeping only when the table has doubled keeps the average cost of a key constant.
void AttributeKeys::forget_unused() {
  if (slots_.size() > 2 * slots_after_sweep_) {
    std::erase_if(slots_, [](const auto& slot) { return slot.second.key.expired(); });
    slots_after_sweep_ = slots_.size();
  }
}

std::optional<void*> Attributes::find(const AttributeKey& key) const {
  if (const std::optional<void*> value = lists_->find(key)) {
    return value;
  }
  const auto leaving = position_in(lists_->leaving, key);
  return leaving != lists_->leaving.end() ? std::optional{leaving->value} : std::nullopt;
}

void Attributes::set(Owner owner, std::shared_ptr<const AttributeKey> key, void* value) {
  const std::shared_ptr lists = lists_;
  // A loop, because another thread may set the key while the lock is released.
  while (lists->find(*key)) {
    lists->erase(owner, *key);
  }
  lists->append({std::move(key), value});
}

void Attributes::erase(Owner owner, const AttributeKey& key) {
  const std::shared_ptr lists = lists_;
  lists->erase(owner, key);
}

void Attributes::clear(Owner owner) {
  const std::shared_ptr lists = lists_;
  while (!lists->entries.empty()) {
    lists->erase(owner, *lists->entries.rbegin()->second.key);
  }
}

void Attributes::copy_to(Owner owner, Attributes& copies) const {
  const std::shared_ptr lists = lists_;
  // A callback may change the list, so walk a snapshot and look each value up afresh.
  const std::map snapshot = lists->entries;
  for (const auto& [position, entry] : snapshot) {
    const AttributeKey& key = *entry.key;
    const std::optional<void*> value = lists->find(key);
    if (!value || !key.on_copy) {
      continue;
    }
    std::optional<void*> copy;
    const int code = owner.lock.without(
        [&, original = *value] { return key.on_copy(owner.handle, key.number, original, copy); });
    check_callback(code, "copy", key);
    if (copy) {
      copies.lists_->append({entry.key, *copy});
    }
  }
}

std::optional<void*> Attributes::Lists::find(const AttributeKey& key) const {
  const auto found = positions.find(&key);
  return found != positions.end() ? std::optional{entries.at(found->second).value} : std::nullopt;
}

void Attributes::Lists::insert(std::uint64_t position, Entry entry) {
  if (positions.emplace(entry.key.get(), position).second) {
    entries.emplace(position, std::move(entry));
  }
}

void Attributes::Lists::erase(Owner owner, const AttributeKey& key) {
  const auto found = positions.find(&key);
  if (found == positions.end()) {
    return;
  }
  // Out of the list first, so that a callback, or another thread, cannot delete it a second time.
  const std::uint64_t position = found->second;
  const Entry entry = std::move(entries.extract(position).mapped());
  positions.erase(found);
  if (!key.on_delete) {
    return;
  }
  leaving.push_back(entry);
  const int code =
      owner.lock.without([&] { return key.on_delete(owner.handle, key.number, entry.value); });
  leaving.erase(position_in(leaving, key));
  if (code != MPI_SUCCESS) {
    insert(position, entry);
  }
  check_callback(code, "delete", key);
}

}  // namespace weft::mpi
