// Constant tables that kernels read, such as a datatype's layout. Each is uploaded once.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/async/task.hpp"
#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "gpu/block_cache.hpp"

namespace weft::gpu {

class Context;

class TableCache : base::Immovable {
 public:
  // It stays where the GPU can read it for as long as this pointer lives.
  using Table = std::shared_ptr<const std::byte>;

  explicit TableCache(Context& context) : context_{context} {}

  // The table of `owner`. `make` is called only if the GPU does not have it yet.
  base::Task<Table> find(std::shared_ptr<const void> owner,
                         std::function<std::vector<std::byte>()> make);

 private:
  struct Entry {
    std::weak_ptr<const void> owner;  // Its address is reused once it has expired.
    Block memory;
    std::size_t bytes = 0;
    base::Nanoseconds last_use = 0;
    bool is_uploading = true;
    std::exception_ptr error;
  };

  base::Task<> upload(Entry& entry, const std::function<std::vector<std::byte>()>& make);
  void evict();

  Context& context_;
  std::unordered_map<const void*, std::shared_ptr<Entry>> entries_;
  std::size_t bytes_added_ = 0;  // Since the last eviction.
};

}  // namespace weft::gpu
