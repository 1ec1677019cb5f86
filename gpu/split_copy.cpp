#include "gpu/split_copy.hpp"

#include <algorithm>
#include <vector>

#include "gpu/allocation.hpp"
#include "gpu/cuda/driver.hpp"

namespace weft::gpu {
namespace {

struct Part {
  std::byte* to;
  const std::byte* from;
  std::size_t bytes;
};

bool spans_allocations(const Driver& driver, const Rows& rows) {
  const auto leaves_allocation = [&](const std::byte* start, std::size_t pitch) {
    return !in_one_allocation(driver, {start, (rows.count - 1) * pitch + rows.bytes});
  };
  return leaves_allocation(rows.to, rows.to_pitch) || leaves_allocation(rows.from, rows.from_pitch);
}

}  // namespace

bool copy_in_parts(const Driver& driver, const Rows& rows, cu::Stream stream) {
  if (!spans_allocations(driver, rows)) {
    return false;
  }
  std::vector<Part> parts;
  for (std::size_t row = 0; row < rows.count; ++row) {
    for (std::size_t done = 0; done < rows.bytes; done += parts.back().bytes) {
      std::byte* const to = rows.to + row * rows.to_pitch + done;
      const std::byte* const from = rows.from + row * rows.from_pitch + done;
      const std::size_t bytes =
          std::min({rows.bytes - done, allocation_at(driver, to).bytes_from(to),
                    allocation_at(driver, from).bytes_from(from)});
      if (bytes == 0) {
        return false;
      }
      parts.push_back({to, from, bytes});
    }
  }
  for (const Part& part : parts) {
    driver.copy(part.to, part.from, part.bytes, stream);
  }
  return true;
}

}  // namespace weft::gpu
