// Keys with values, both text, in the order in which the keys were first set.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

namespace weft::mpi {

// Each operation on one key takes logarithmic time on average.
class Info {
 public:
  struct Entry {
    std::string key;
    std::string value;
  };

  static constexpr std::size_t longest_value = MPI_MAX_INFO_VAL;

  // All three throw for a key that is empty or too long, and this one for a value that is too long.
  void set(std::string_view key, std::string_view value);

  // Throws MPI_ERR_INFO_NOKEY if the key is not there.
  void erase(std::string_view key);

  // The view lasts until the next change.
  std::optional<std::string_view> find(std::string_view key) const;

  std::size_t size() const { return slot_by_key_.size(); }

  // `number` is below size().
  const Entry& entry(std::size_t number) const;

  auto entries() const { return slots_ | std::views::filter(is_in_use); }

 private:
  static bool is_in_use(const Entry& slot) { return !slot.key.empty(); }

  void append(Entry entry);
  void drop_empty_slots();

  std::vector<Entry> slots_;  // An entry that is erased leaves an empty one.
  std::map<std::string, std::size_t, std::less<>> slot_by_key_;

  // A Fenwick tree: element n - 1 counts the entries in the last lowest_bit(n) of the first n
  // slots.
  std::vector<std::size_t> counts_;
};

}  // namespace weft::mpi
