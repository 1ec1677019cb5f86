#include <cstdlib>
#include <stdexcept>

#include "memory.hpp"

namespace weft::bench {
namespace {

class HostMemory final : public Memory {
 public:
  std::string gpu_name() const override { return {}; }

  Buffer allocate(std::size_t count, MemoryKind /*kind*/) override {
    constexpr std::size_t page = 4096;
    const std::size_t bytes = (count * sizeof(float) + page - 1) / page * page;
    Buffer buffer{static_cast<float*>(std::aligned_alloc(page, bytes)),
                  [](float* data) { std::free(data); }};
    if (!buffer) {
      throw std::runtime_error{"cannot allocate " + std::to_string(bytes) + " bytes; lower -e"};
    }
    return buffer;
  }

  std::shared_ptr<const int> upload(const std::vector<int>& cells) override {
    const auto copy = std::make_shared<std::vector<int>>(cells);
    return {copy, copy->data()};
  }

  Writer writer_of(const std::vector<Region>& regions) override {
    return [regions](std::uint32_t seed) {
      for (const Region& region : regions) {
        fill(region, seed);
      }
    };
  }

  std::size_t count_wrong(const Region& region, std::uint32_t seed) override {
    std::size_t wrong = 0;
    for (std::size_t element = 0; element < region.count; ++element) {
      const std::size_t index = region.index_of(element);
      wrong += region.data[index] == region.pattern.at(index, seed) ? 0 : 1;
    }
    return wrong;
  }

  void pack(const Region& region, float* packed) override {
    for (std::size_t element = 0; element < region.count; ++element) {
      packed[element] = region.data[region.index_of(element)];
    }
  }

  void unpack(const float* packed, const Region& region) override {
    for (std::size_t element = 0; element < region.count; ++element) {
      region.data[region.index_of(element)] = packed[element];
    }
  }

  void synchronize() override {}

 private:
  static void fill(const Region& region, std::uint32_t seed) {
    for (std::size_t element = 0; element < region.count; ++element) {
      const std::size_t index = region.index_of(element);
      region.data[index] = region.pattern.at(index, seed);
    }
  }
};

}  // namespace

std::unique_ptr<Memory> host_memory() {
  return std::make_unique<HostMemory>();
}

}  // namespace weft::bench
