#include "mpi/object/info.hpp"

#include <bit>
#include <utility>

#include "base/error.hpp"

namespace weft::mpi {
namespace {

std::string_view checked_key(std::string_view key) {
  if (key.empty() || key.size() > MPI_MAX_INFO_KEY) {
    base::fail(MPI_ERR_INFO_KEY, "an info key has 1 to {} characters, not {}", MPI_MAX_INFO_KEY,
               key.size());
  }
  return key;
}

std::size_t lowest_bit(std::size_t number) {
  return number & -number;
}

}  // namespace

void Info::set(std::string_view key, std::string_view value) {
  const auto found = slot_by_key_.find(checked_key(key));
  if (value.size() > longest_value) {
    base::fail(MPI_ERR_INFO_VALUE, "the value of info key '{}' has {} characters; the limit is {}",
               key, value.size(), longest_value);
  }
  if (found == slot_by_key_.end()) {
    append({std::string{key}, std::string{value}});
  } else {
    slots_[found->second].value = value;
  }
}

void Info::erase(std::string_view key) {
  const auto found = slot_by_key_.find(checked_key(key));
  if (found == slot_by_key_.end()) {
    base::fail(MPI_ERR_INFO_NOKEY, "the info object has no key '{}'", key);
  }
  const std::size_t slot = found->second;
  slot_by_key_.erase(found);
  slots_[slot] = {};
  for (std::size_t end = slot + 1; end <= counts_.size(); end += lowest_bit(end)) {
    --counts_[end - 1];
  }
  if (slots_.size() > 2 * size()) {
    drop_empty_slots();
  }
}

std::optional<std::string_view> Info::find(std::string_view key) const {
  const auto found = slot_by_key_.find(checked_key(key));
  if (found == slot_by_key_.end()) {
    return std::nullopt;
  }
  return slots_[found->second].value;
}

const Info::Entry& Info::entry(std::size_t number) const {
  std::size_t slot = 0;
  for (std::size_t step = std::bit_floor(counts_.size()); step != 0; step /= 2) {
    if (slot + step <= counts_.size() && counts_[slot + step - 1] <= number) {
      slot += step;
      number -= counts_[slot - 1];
    }
  }
  return slots_[slot];
}

void Info::append(Entry entry) {
  const std::size_t end = slots_.size() + 1;
  std::size_t count = 1;
  for (std::size_t step = 1; step < lowest_bit(end); step *= 2) {
    count += counts_[end - step - 1];
  }
  slots_.push_back(std::move(entry));
  counts_.push_back(count);
  slot_by_key_.insert_or_assign(slots_.back().key, end - 1);
}

void Info::drop_empty_slots() {
  counts_.clear();
  for (Entry& slot : std::exchange(slots_, {})) {
    if (is_in_use(slot)) {
      append(std::move(slot));
    }
  }
}

}  // namespace weft::mpi
