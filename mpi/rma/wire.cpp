#include "mpi/rma/wire.hpp"

#include <unordered_map>
#include <utility>

namespace weft::rma {
namespace {

// A description lists layouts, inner ones first, each as its number of blocks and then the blocks.
struct DescribedBlock {
  std::int64_t displacement;
  std::int64_t stride;
  std::size_t count;
  std::size_t unit_bytes;
  std::size_t inner;  // Counts the layouts from 1; 0 for none.
};

class Describer {
 public:
  std::size_t add(const datatype::Layout* layout) {
    if (const auto known = numbers_.find(layout); known != numbers_.end()) {
      return known->second;
    }
    for (const datatype::StridedBlock& block : layout->blocks()) {
      add(block.inner.get());
    }
    write(layout->blocks().size());
    for (const datatype::StridedBlock& block : layout->blocks()) {
      write(DescribedBlock{block.displacement, block.stride, block.count, block.unit_bytes,
                           numbers_.at(block.inner.get())});
    }
    return numbers_.emplace(layout, numbers_.size()).first->second;
  }

  std::vector<std::byte> finish() && { return std::move(description_); }

 private:
  template <class Plain>
  void write(const Plain& value) {
    const std::size_t written = description_.size();
    description_.resize(written + sizeof value);
    base::copy_bytes(description_.data() + written, base::bytes_of(value));
  }

  std::unordered_map<const datatype::Layout*, std::size_t> numbers_{{nullptr, 0}};
  std::vector<std::byte> description_;
};

template <class Plain>
Plain read_next(base::Bytes& unread) {
  return base::read_as<Plain>(std::exchange(unread, unread.subspan(sizeof(Plain))));
}

}  // namespace

std::vector<std::byte> describe(const datatype::Layout& layout) {
  Describer describer;
  describer.add(&layout);
  return std::move(describer).finish();
}

std::shared_ptr<const datatype::Layout> rebuild(base::Bytes description) {
  std::vector<std::shared_ptr<const datatype::Layout>> layouts{nullptr};
  while (!description.empty()) {
    std::vector<datatype::StridedBlock> blocks(read_next<std::size_t>(description));
    for (datatype::StridedBlock& block : blocks) {
      const auto described = read_next<DescribedBlock>(description);
      block = {.displacement = described.displacement,
               .stride = described.stride,
               .count = described.count,
               .unit_bytes = described.unit_bytes,
               .inner = layouts.at(described.inner)};
    }
    layouts.push_back(std::make_shared<const datatype::Layout>(std::move(blocks)));
  }
  return layouts.back();
}

}  // namespace weft::rma
