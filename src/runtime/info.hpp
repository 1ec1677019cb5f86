// Keys with values, both text, in the order in which the keys were first set.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::runtime {

class Info {
 public:
  struct Entry {
    std::string key;
    std::string value;
  };

  // Throws for an empty key, and for a key or value that MPI's limits could not hand back whole.
  void set(std::string_view key, std::string_view value);

  // Throws MPI_ERR_INFO_NOKEY if the key is not there.
  void erase(std::string_view key);

  // The view lasts until the next change.
  std::optional<std::string_view> find(std::string_view key) const;

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

}  // namespace weft::runtime
