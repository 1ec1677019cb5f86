#include <cstdlib>
#include <stdexcept>

#include "memory.hpp"

namespace weft::bench {
namespace {

class HostMemory final : public Memory {
 public:
  std::string gpu_name() const override { return {}; }

  Buffer allocate(std::size_t count) override {
    constexpr std::size_t page = 4096;
    const std::size_t bytes = (count * sizeof(float) + page - 1) / page * page;
    Buffer buffer{static_cast<float*>(std::aligned_alloc(page, bytes)),
                  [](float* data) { std::free(data); }};
    if (!buffer) {
      throw std::runtime_error{"cannot allocate " + std::to_string(bytes) + " bytes; lower -e"};
    }
    return buffer;
  }

  void fill(const Region& region, std::uint32_t seed) override {
    for (std::size_t index = 0; index < region.count; ++index) {
      region.data[index] = region.pattern.at(index, seed);
    }
  }

  std::size_t count_wrong(const Region& region, std::uint32_t seed) override {
    std::size_t wrong = 0;
    for (std::size_t index = 0; index < region.count; ++index) {
      wrong += region.data[index] == region.pattern.at(index, seed) ? 0 : 1;
    }
    return wrong;
  }
};

}  // namespace

std::unique_ptr<Memory> host_memory() {
  return std::make_unique<HostMemory>();
}

}  // namespace weft::bench
