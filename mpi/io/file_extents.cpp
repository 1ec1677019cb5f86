#include "mpi/io/file_extents.hpp"

#include <memory>
#include <utility>
#include <vector>

#include "datatype/layout.hpp"
#include "datatype/portable.hpp"
#include "datatype/walk.hpp"

namespace weft::io {
namespace {

// The address of a file's first byte. It is not null, because datatypes refuse such a buffer.
constexpr std::uintptr_t file_origin = 4096;

std::byte* address_of(Offset offset) {
  return datatype::displaced(datatype::displaced(nullptr, file_origin), offset);
}

Offset offset_at(const std::byte* address) {
  return static_cast<Offset>(datatype::address_bits(address) - file_origin);
}

}  // namespace

FileExtents::FileExtents(const datatype::Type& tile, std::int64_t tiles, Offset origin,
                         AccessPattern pattern)
    : packed_{tile.buffer(address_of(origin), tiles)}, pattern_{pattern} {}

FileExtents::FileExtents(std::span<const StridedRuns> list) {
  std::vector<datatype::StridedBlock> blocks;
  blocks.reserve(list.size());
  std::size_t runs = 0;
  for (const auto& [offset, bytes, count, stride] : list) {
    blocks.push_back(
        {.displacement = offset, .stride = stride, .count = count, .unit_bytes = bytes});
    packed_.bytes += count * bytes;
    runs += count;
  }
  if (runs != 0) {
    packed_.address = address_of(0);
    packed_.layout = std::make_shared<const datatype::Layout>(std::move(blocks));
    pattern_.mean_run_bytes = packed_.bytes / runs;
  }
}

std::size_t FileExtents::runs() const {
  return packed_.contiguous() ? 1 : base::divide_up(bytes(), pattern_.mean_run_bytes);
}

FileExtents FileExtents::slice(std::size_t start, std::size_t length) const {
  FileExtents part;
  if (length != 0) {
    part.packed_ = datatype::simplified(packed_.slice(start, length));
    part.pattern_ = pattern_;
  }
  return part;
}

Offset FileExtents::offset_of(std::size_t position) const {
  return offset_at(datatype::simplified(packed_.slice(position, 1)).address);
}

Range FileExtents::range() const {
  if (bytes() == 0) {
    return {};
  }
  if (ascending()) {
    return {offset_of(0), offset_of(bytes() - 1) + 1};
  }
  Range whole;
  for_each_strided_runs([&](const StridedRuns& strided_runs) {
    whole = hull(whole, hull(strided_runs.at(0), strided_runs.at(strided_runs.count - 1)));
  });
  return whole;
}

std::size_t FileExtents::bytes_before(Offset offset) const {
  if (bytes() == 0 || offset <= offset_of(0)) {
    return 0;
  }
  if (offset > offset_of(bytes() - 1)) {
    return bytes();
  }
  std::size_t last_before = 0;
  std::size_t first_after = bytes() - 1;
  while (first_after - last_before > 1) {
    const std::size_t middle = last_before + (first_after - last_before) / 2;
    (offset_of(middle) < offset ? last_before : first_after) = middle;
  }
  return first_after;
}

Buffer FileExtents::in(const Buffer& image, Offset image_offset) const {
  Buffer mirrored = packed_;
  if (bytes() != 0) {
    mirrored.address =
        datatype::displaced(image.address, offset_at(packed_.address) - image_offset);
  }
  return mirrored;
}

void FileExtents::for_each_strided_runs(
    const std::function<void(const StridedRuns&)>& visit) const {
  if (bytes() == 0) {
    return;
  }
  if (packed_.contiguous()) {
    visit({.offset = offset_at(packed_.address), .bytes = bytes(), .count = 1});
    return;
  }
  datatype::for_each_runs(datatype::layout_slice_of(packed_), address_of(0),
                          [&](const datatype::Runs& runs, const datatype::Runs& /*packed*/) {
                            visit({offset_at(runs.address), runs.bytes, runs.count, runs.stride});
                          });
}

void FileExtents::for_each_run(const std::function<void(Range)>& visit) const {
  Range growing;
  for_each_strided_runs([&](const StridedRuns& strided_runs) {
    for (std::size_t index = 0; index < strided_runs.count; ++index) {
      const Range run = strided_runs.at(index);
      if (run.first == growing.end) {
        growing.end = run.end;
      } else if (const Range whole = std::exchange(growing, run); !whole.empty()) {
        visit(whole);
      }
    }
  });
  if (!growing.empty()) {
    visit(growing);
  }
}

}  // namespace weft::io
