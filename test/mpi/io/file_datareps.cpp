// Files in external32 and in users' data representations.
#include <cstdint>

#include "files.hpp"

namespace weft::test {
namespace {

MPI_Aint extent_in(MPI_File file, MPI_Datatype type) {
  MPI_Aint extent = -1;
  MPI_File_get_type_extent(file, type, &extent);
  return extent;
}

TEST_CASE("external32 is big-endian and unpadded, and refuses a value that does not fit") {
  struct Record {
    long number;
    char letter;
  };
  const std::array lengths{1, 1};
  const std::array<MPI_Aint, 2> displacements{offsetof(Record, number), offsetof(Record, letter)};
  const std::array types{MPI_LONG, MPI_CHAR};
  MPI_Datatype record = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(2, lengths.data(), displacements.data(), types.data(), &record);
  MPI_Type_commit(&record);

  const TestFile file{MPI_MODE_RDWR};
  CHECK(extent_in(file, record) == sizeof(Record));
  file.view_as(MPI_BYTE, "external32");
  CHECK(extent_in(file, record) == 9);
  CHECK(extent_in(file, MPI_LONG) == 4);
  CHECK(extent_in(file, MPI_LONG_INT) == 8);

  std::array<Record, 3> records{{{0x01020304, 'a'}, {-2, 'b'}}};
  MPI_Status status;
  MPI_File_write_at_all(file, 0, records.data(), 2, record, &status);
  CHECK(elements_in(status, record) == 4);
  CHECK(file.contents<std::uint8_t>() ==
        std::vector<std::uint8_t>{1, 2, 3, 4, 'a', 0xff, 0xff, 0xff, 0xfe, 'b'});
  records = {};
  MPI_File_read_at_all(file, 0, records.data(), 3, record, &status);
  CHECK(elements_in(status, record) == 4);
  CHECK((records[1].number == -2 && records[1].letter == 'b' && records[2].number == 0));

  records[0].number = rank() == 0 ? 1L << 40 : 0;
  CHECK(MPI_File_write_at_all(file, 0, records.data(), 1, record, &status) == MPI_ERR_CONVERSION);
  MPI_Type_free(&record);
}

// Stores each int as a 64-bit number, plus one. A null state makes the conversions fail.
int wide_extent(MPI_Datatype type, MPI_Aint* extent, void* /*state*/) {
  *extent = sizeof(std::int64_t);
  return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

template <class Count, bool writes>
int convert_wide(void* memory, MPI_Datatype type, Count count, void* stored, MPI_Offset position,
                 void* state) {
  int bytes = 0;
  MPI_Type_size(type, &bytes);
  if (state == nullptr || bytes % sizeof(int) != 0) {
    return MPI_ERR_OTHER;
  }
  ++*static_cast<int*>(state);
  int* const narrow = static_cast<int*>(memory) + position;
  auto* const wide = static_cast<std::int64_t*>(stored);
  for (Count index = 0; index < count; ++index) {
    if constexpr (writes) {
      wide[index] = narrow[index] + 1;
    } else {
      narrow[index] = static_cast<int>(wide[index] - 1);
    }
  }
  return MPI_SUCCESS;
}

TEST_CASE("a user's representation converts in batches, also after the type is freed") {
  static int conversions = 0;
  REQUIRE(MPI_Register_datarep("wide", convert_wide<int, false>, convert_wide<int, true>,
                               wide_extent, &conversions) == MPI_SUCCESS);
  const TestFile file{MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE};
  file.view_as(MPI_INT, "wide");
  CHECK(extent_in(file, MPI_2INT) == 16);

  // Only the last rank has more than one batch.
  const int count = rank() == size() - 1 ? 600'000 : 10;
  const int first = 10 * rank();
  std::vector<int> own(count);
  for (int index = 0; index < count; ++index) {
    own[index] = first + index;
  }
  MPI_Datatype all = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(count, MPI_INT, &all);
  MPI_Type_commit(&all);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_iwrite_at_all(file, first, own.data(), 1, all, &request);
  MPI_Type_free(&all);
  CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  CHECK(conversions == (rank() == size() - 1 ? 2 : 1));

  const std::vector<std::int64_t> stored = file.contents<std::int64_t>();
  CHECK((stored.at(first) == first + 1 && stored.back() == std::ssize(stored)));
  std::vector<int> read(count);
  CHECK(MPI_File_read_at_all(file, first, read.data(), count, MPI_INT, MPI_STATUS_IGNORE) == 0);
  CHECK(mismatch(std::as_bytes(std::span{read}), std::as_bytes(std::span{own})) == "");
}

TEST_CASE("a user's representation that fails, or cannot convert, gives MPI_ERR_CONVERSION") {
  const auto define = [](const char* name, MPI_Datarep_extent_function* extent) {
    return MPI_Register_datarep_c(name, MPI_CONVERSION_FN_NULL_C, convert_wide<MPI_Count, true>,
                                  extent, nullptr);
  };
  CHECK(define("failing", nullptr) == MPI_ERR_ARG);
  CHECK(define(std::string(MPI_MAX_DATAREP_STRING, 'x').c_str(), wide_extent) == MPI_ERR_ARG);
  CHECK(define("external32", wide_extent) == MPI_ERR_DUP_DATAREP);
  REQUIRE(define("failing", wide_extent) == MPI_SUCCESS);

  const TestFile file{MPI_MODE_RDWR};
  CHECK(MPI_File_set_view(file, 0, MPI_FLOAT, MPI_FLOAT, "failing", MPI_INFO_NULL) ==
        MPI_ERR_CONVERSION);
  file.view_as(MPI_INT, "failing");
  int value = 0;
  CHECK(MPI_File_write_all(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_ERR_CONVERSION);
  CHECK(MPI_File_read(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_ERR_CONVERSION);
  CHECK(file.contents().empty());
}

}  // namespace
}  // namespace weft::test
