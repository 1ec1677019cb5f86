// How a view turns file pointers into the bytes of a file.
#include "mpi/io/view.hpp"

#include <array>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "datatype/constructors.hpp"
#include "support/catch.hpp"
#include "support/error_of.hpp"

namespace weft::io {
namespace {

using datatype::SharedType;
using datatype::Type;
using test::error_of;

struct ViewFixture {
  static SharedType committed(datatype::TypeMap map) {
    auto type = std::make_shared<Type>(std::move(map), datatype::Contents{});
    type->commit();
    return type;
  }

  View view_of(const SharedType& filetype, Offset displacement = 100) {
    return {displacement, word, *filetype, native};
  }

  base::EngineLock lock;
  Datarep native{"native", Datarep::Kind::native, lock};
  Type& word = *Type::predefined(MPI_INT32_T);

  // Words 0, 1, 3 and 4 of every 8.
  SharedType pairs =
      committed(datatype::resized(*committed(datatype::vector(2, 2, 3, word)), 0, 32));
};

TEST_CASE_METHOD(ViewFixture, "a file pointer skips the holes of the filetype") {
  const View view = view_of(pairs);
  const std::array<Offset, 6> expected{100, 104, 112, 116, 132, 136};
  for (Offset etype = 0; etype < std::ssize(expected); ++etype) {
    const Offset position = view.position_of(etype);
    CHECK(view.byte_offset(position) == expected[etype]);
    CHECK(view.etypes_before(position + 3) == etype);
  }
}

TEST_CASE_METHOD(ViewFixture, "an access may start and end inside an etype, in different tiles") {
  const View view = view_of(pairs);
  const FileExtents extents = view.extents_at(6, 13);
  std::vector<Offset> bounds;
  extents.for_each_run([&](Range run) { bounds.insert(bounds.end(), {run.first, run.end}); });
  CHECK(bounds == std::vector<Offset>{106, 108, 112, 120, 132, 135});
  CHECK(extents.ascending());
  CHECK(extents.bytes_before(114) == 4);
}

TEST_CASE_METHOD(ViewFixture, "the end of a file is the first etype that starts at or after it") {
  const View view = view_of(pairs);
  for (Offset file_bytes = 0; file_bytes < 200; ++file_bytes) {
    Offset expected = 0;
    while (view.byte_offset(view.position_of(expected)) < file_bytes) {
      ++expected;
    }
    CAPTURE(file_bytes);
    REQUIRE(view.etypes_before_end(file_bytes) == expected);
  }
}

TEST_CASE_METHOD(ViewFixture, "tiles that overlap are ascending only within one tile") {
  const View view = view_of(committed(datatype::resized(*pairs, 0, 8)));
  CHECK(view.extents_at(0, 16).ascending());
  CHECK(!view.extents_at(0, 20).ascending());
}

TEST_CASE_METHOD(ViewFixture, "a view without data has room only for empty accesses") {
  const View view = view_of(committed(datatype::contiguous(0, word)));
  CHECK(view.extents_at(0, 0).bytes() == 0);
  CHECK(view.etypes_before_end(1000) == 0);
  CHECK(error_of([&] { view.extents_at(0, 4); }) == MPI_ERR_TYPE);
}

TEST_CASE_METHOD(ViewFixture, "a view refuses offsets that are negative or beyond the largest") {
  constexpr Offset largest = std::numeric_limits<Offset>::max();
  const View view = view_of(pairs);
  CHECK(error_of([&] { view_of(pairs, -1); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { view.position_of(-1); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { view.position_of(largest / 4 + 1); }) == MPI_ERR_ARG);

  // Half of the file is holes.
  CHECK(error_of([&] { view.extents_at(largest / 4, 4); }) == MPI_SUCCESS);
  CHECK(error_of([&] { view.extents_at(largest / 2, 4); }) == MPI_ERR_ARG);
}

}  // namespace
}  // namespace weft::io
