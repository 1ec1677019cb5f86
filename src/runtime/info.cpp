#include "runtime/info.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace weft::runtime {
namespace {

// With its null, a key must fit the MPI_MAX_INFO_KEY bytes that programs give MPI_Info_get_nthkey.
constexpr std::size_t longest_key = MPI_MAX_INFO_KEY - 1;

template <class Entries>
auto position_of(Entries& entries, std::string_view key) {
  if (key.empty() || key.size() > longest_key) {
    base::fail(MPI_ERR_INFO_KEY, "an info key has 1 to {} characters, not {}", longest_key,
               key.size());
  }
  return std::find_if(entries.begin(), entries.end(),
                      [key](const Info::Entry& entry) { return entry.key == key; });
}

}  // namespace

void Info::set(std::string_view key, std::string_view value) {
  const auto entry = position_of(entries_, key);
  if (value.size() > longest_value) {
    base::fail(MPI_ERR_INFO_VALUE, "the value of info key '{}' has {} characters; the limit is {}",
               key, value.size(), longest_value);
  }
  if (entry == entries_.end()) {
    entries_.push_back({std::string{key}, std::string{value}});
  } else {
    entry->value = value;
  }
}

void Info::erase(std::string_view key) {
  const auto entry = position_of(entries_, key);
  if (entry == entries_.end()) {
    base::fail(MPI_ERR_INFO_NOKEY, "the info object has no key '{}'", key);
  }
  entries_.erase(entry);
}

std::optional<std::string_view> Info::find(std::string_view key) const {
  const auto entry = position_of(entries_, key);
  if (entry == entries_.end()) {
    return std::nullopt;
  }
  return entry->value;
}

}  // namespace weft::runtime
