// Opening and closing, sizes, hints, pointers, split collectives, atomic mode and error handlers.
#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <thread>

#include "files.hpp"

namespace weft::test {
namespace {

MPI_Offset position_in(MPI_File file) {
  MPI_Offset position = -1;
  MPI_File_get_position(file, &position);
  return position;
}

// Collective, so that no rank moves the pointer meanwhile.
MPI_Offset shared_position_in(MPI_File file) {
  MPI_Offset position = -1;
  barrier();
  MPI_File_get_position_shared(file, &position);
  barrier();
  return position;
}

MPI_Offset size_of(MPI_File file) {
  MPI_Offset bytes = -1;
  MPI_File_get_size(file, &bytes);
  return bytes;
}

// Stands for computing: it makes no MPI call until the file is that long.
void wait_outside_mpi_for(const TestFile& file, std::size_t bytes) {
  while (std::filesystem::file_size(file.path) < bytes) {
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

TEST_CASE("a file is created once, with its permissions, and is deleted when asked") {
  TestFile file;
  const int creating = MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL;
  REQUIRE(file.open(creating, {{"file_perm", "0600"}}) == MPI_SUCCESS);
  CHECK(std::filesystem::status(file.path).permissions() == std::filesystem::perms{0600});
  MPI_File stale = file;
  MPI_File_close(&file.handle);
  CHECK(file.handle == MPI_FILE_NULL);
  CHECK(MPI_File_sync(stale) == MPI_ERR_FILE);
  CHECK(file.open(creating) == MPI_ERR_FILE_EXISTS);

  const std::string prefixed = "ufs:" + file.path.string();
  REQUIRE(MPI_File_open(MPI_COMM_WORLD, prefixed.c_str(),
                        MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                        &file.handle) == MPI_SUCCESS);
  MPI_File_close(&file.handle);
  CHECK(!std::filesystem::exists(file.path));
}

TEST_CASE("a mode is checked, and then limits what may be done") {
  TestFile file;
  for (const int mode : {0, MPI_MODE_RDONLY | MPI_MODE_RDWR, MPI_MODE_RDONLY | MPI_MODE_CREATE,
                         MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL, MPI_MODE_RDWR | MPI_MODE_NOCHECK}) {
    CHECK(file.open(mode) == MPI_ERR_AMODE);
  }
  if (size() > 1) {
    CHECK(file.open(MPI_MODE_CREATE | (rank() == 0 ? MPI_MODE_RDWR : MPI_MODE_WRONLY)) ==
          MPI_ERR_NOT_SAME);
  }
  CHECK(!std::filesystem::exists(file.path));
  barrier();

  int value = 0;
  file.open(MPI_MODE_WRONLY | MPI_MODE_CREATE);
  CHECK(MPI_File_read(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_ERR_ACCESS);
  MPI_File_close(&file.handle);
  file.open(MPI_MODE_RDONLY);
  CHECK(MPI_File_write_all(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_ERR_READ_ONLY);
  CHECK(MPI_File_set_size(file, 1) == MPI_ERR_READ_ONLY);
}

TEST_CASE("a size is set or only grows, and must be the same on every rank") {
  const TestFile file{MPI_MODE_RDWR};
  file.replace_contents(pattern(1, 100));
  MPI_File_preallocate(file, 10);
  CHECK(size_of(file) == 100);
  MPI_File_preallocate(file, 5000);
  CHECK(size_of(file) == 5000);
  MPI_File_set_size(file, 60);
  CHECK(mismatch(file.contents(), pattern(1, 60)) == "");
  CHECK(MPI_File_set_size(file, -1) == MPI_ERR_ARG);
  CHECK(MPI_File_set_size(file, 60 + rank()) == (size() > 1 ? MPI_ERR_NOT_SAME : MPI_SUCCESS));
  CHECK(size_of(file) == 60);
}

TEST_CASE("the hints in use are those of rank 0 that make sense") {
  const TestFile file{MPI_MODE_RDWR,
                      {{"cb_buffer_size", rank() == 0 ? "8192" : "9999"},
                       {"cb_nodes", "1000"},
                       {"collective_buffering", "perhaps"},
                       {"colour", "blue"}}};
  CHECK(file.hint("cb_buffer_size") == "8192");
  CHECK(file.hint("cb_nodes") == std::to_string(size()));
  CHECK(file.hint("collective_buffering") == "true");
  CHECK(file.hint("colour") == "");
  CHECK(file.hint("filename") == file.path.string());
}

TEST_CASE("the standard's representations may be named in any case, and differently by each rank") {
  const TestFile file{MPI_MODE_RDWR};
  const auto name_in_use = [&](const char* name) {
    file.view_as(MPI_INT, name);
    MPI_Offset displacement = 0;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    std::array<char, MPI_MAX_DATAREP_STRING> reported{};
    MPI_File_get_view(file, &displacement, &type, &type, reported.data());
    return std::string{reported.data()};
  };
  CHECK(name_in_use(rank() == 0 ? "NATIVE" : "native") == "native");
  CHECK(name_in_use("Internal") == "internal");
  CHECK(name_in_use("EXTERNAL32") == "external32");
  const int one = 1;
  MPI_File_write_at_all(file, rank(), &one, 1, MPI_INT, MPI_STATUS_IGNORE);
  CHECK(file.contents<int>() == std::vector<int>(size(), 1 << 24));
}

TEST_CASE("an access may end inside an etype, and the next at that pointer goes on from there") {
  const TestFile file{MPI_MODE_RDWR};
  file.view_as(MPI_INT64_T);
  const int own = rank();
  MPI_Status status;
  CHECK(MPI_File_write_ordered(file, &own, 1, MPI_INT, &status) == MPI_SUCCESS);
  CHECK(elements_in(status, MPI_INT) == 1);
  CHECK(shared_position_in(file) == size() / 2);
  for (int value = size(); rank() == size() - 1 && value < 8; ++value) {
    CHECK(MPI_File_write_shared(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  }
  CHECK(file.contents<int>() == counting(std::max(size(), 8)));

  int value = -1;
  for (const int expected : counting(3)) {
    CHECK(MPI_File_read_all(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    CHECK(value == expected);
  }
  CHECK(position_in(file) == 1);
  CHECK(MPI_File_read_at(file, 3, &value, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  CHECK(value == 6);
}

TEST_CASE("the individual pointer counts the view's etypes") {
  TestFile file;
  file.replace_contents(pattern(2, 70));
  file.open(MPI_MODE_RDWR | MPI_MODE_APPEND);
  CHECK(position_in(file) == 70);
  CHECK(shared_position_in(file) == 70);

  // Ints at 8, 12, 24, 28, then 32, 36, 48, 52, then 56, 60, 72 and so on.
  MPI_Datatype pairs = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 2, 4, MPI_INT, &pairs);
  MPI_Type_commit(&pairs);
  MPI_File_set_view(file, 8, MPI_INT, pairs, "native", MPI_INFO_NULL);
  MPI_Type_free(&pairs);
  CHECK(position_in(file) == 0);
  CHECK(shared_position_in(file) == 0);

  MPI_Offset byte = 0;
  MPI_File_get_byte_offset(file, 6, &byte);
  CHECK(byte == 48);
  MPI_File_seek(file, -1, MPI_SEEK_END);
  CHECK(position_in(file) == 9);
  CHECK(MPI_File_seek(file, -10, MPI_SEEK_CUR) == MPI_ERR_ARG);
  CHECK(MPI_File_seek(file, 0, 12345) == MPI_ERR_ARG);

  std::array<int, 3> values{};
  MPI_Status status;
  MPI_File_read(file, values.data(), 3, MPI_INT, &status);
  CHECK(elements_in(status, MPI_INT) == 1);
  CHECK(position_in(file) == 12);

  MPI_Datatype etype = MPI_DATATYPE_NULL;
  std::array<char, MPI_MAX_DATAREP_STRING> representation{};
  MPI_File_get_view(file, &byte, &etype, &pairs, representation.data());
  int bytes = 0;
  MPI_Type_size(pairs, &bytes);
  MPI_Type_free(&pairs);
  CHECK((byte == 8 && etype == MPI_INT && bytes == 16));
  CHECK(std::string{representation.data()} == "native");
}

TEST_CASE("records at the shared pointer never collide, and each rank's stay in order") {
  constexpr int records = 40;
  const TestFile file{MPI_MODE_RDWR};
  file.view_as(MPI_INT);
  const std::vector<int> own = counting(records, records * rank());
  std::vector<MPI_Request> requests(records, MPI_REQUEST_NULL);
  for (int record = 0; record < records; ++record) {
    if (record % 4 == 3) {
      MPI_File_write_shared(file, &own[record], 1, MPI_INT, MPI_STATUS_IGNORE);
    } else {
      MPI_File_iwrite_shared(file, &own[record], 1, MPI_INT, &requests[record]);
    }
  }
  MPI_Waitall(records, requests.data(), MPI_STATUSES_IGNORE);
  CHECK(shared_position_in(file) == records * size());
  std::vector<int> all = file.contents<int>();
  std::ranges::stable_sort(all, {}, [](int value) { return value / records; });
  CHECK(all == counting(records * size()));

  MPI_File_seek_shared(file, -size(), MPI_SEEK_END);
  int value = -1;
  MPI_File_read_shared(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
  CHECK(value >= 0);
  CHECK(shared_position_in(file) == records * size());
}

TEST_CASE("the shared pointer serves one rank while the others compute") {
  const TestFile file{MPI_MODE_WRONLY};
  const std::vector<int> values = counting(10);
  if (rank() == size() - 1) {
    for (const int& value : values) {
      MPI_File_write_shared(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
    }
  }
  wait_outside_mpi_for(file, values.size() * sizeof(int));
  CHECK(file.contents<int>() == values);
}

TEST_CASE("a nonblocking collective write ends while every rank computes") {
  const TestFile file{MPI_MODE_WRONLY};
  const std::vector<std::byte> whole = pattern(3, 30'000 * size());
  const std::vector<std::byte> own = own_runs(whole, 10);
  file.view_own_runs(10);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_iwrite_all(file, own.data(), 30'000, MPI_BYTE, &request);
  wait_outside_mpi_for(file, whole.size());
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(mismatch(file.contents(), whole) == "");
}

TEST_CASE("ordered access goes by rank, and a sequential file's view starts at the pointer") {
  TestFile file{MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL};
  const int total = size() * (size() + 1) / 2;
  const std::vector<int> own = counting(rank() + 1, rank() * (rank() + 1) / 2);
  MPI_File_write_ordered(file, own.data(), rank() + 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  const int last = total + rank();
  MPI_File_write_ordered_begin(file, &last, 1, MPI_INT);
  MPI_File_write_ordered_end(file, &last, MPI_STATUS_IGNORE);
  CHECK(file.contents<int>() == counting(total + size()));
  CHECK(MPI_File_write(file, &last, 1, MPI_INT, MPI_STATUS_IGNORE) ==
        MPI_ERR_UNSUPPORTED_OPERATION);
  CHECK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET) == MPI_ERR_UNSUPPORTED_OPERATION);

  MPI_File_close(&file.handle);
  file.open(MPI_MODE_RDONLY);
  std::vector<int> read(own.size());
  MPI_File_read_ordered(file, read.data(), rank() + 1, MPI_INT, MPI_STATUS_IGNORE);
  CHECK(read == own);
}

TEST_CASE("one split collective is active at a time, and closing loses no write") {
  TestFile file{MPI_MODE_RDWR};
  file.view_as(MPI_INT);
  const int first = rank();
  const int second = size() + rank();
  CHECK(MPI_File_write_at_all_end(file, &first, MPI_STATUS_IGNORE) == MPI_ERR_IO);
  MPI_File_write_at_all_begin(file, first, &first, 1, MPI_INT);
  CHECK(MPI_File_write_all_begin(file, &first, 1, MPI_INT) == MPI_ERR_IO);
  CHECK(MPI_File_write_all_end(file, &first, MPI_STATUS_IGNORE) == MPI_ERR_IO);

  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_iwrite_at(file, second, &second, 1, MPI_INT, &request);
  MPI_Request_free(&request);
  CHECK(MPI_File_close(&file.handle) == MPI_ERR_IO);
  CHECK(file.contents<int>() == counting(2 * size()));
}

TEST_CASE("in atomic mode a scattered write is seen whole or not at all") {
  constexpr int cells = 200;
  const TestFile file{MPI_MODE_RDWR};
  MPI_File_set_size(file, 2 * sizeof(int) * cells);
  MPI_Datatype every_other = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &every_other);
  MPI_Type_commit(&every_other);
  MPI_File_set_view(file, 0, MPI_INT, every_other, "native", MPI_INFO_NULL);
  MPI_Type_free(&every_other);
  REQUIRE(MPI_File_set_atomicity(file, 1) == MPI_SUCCESS);

  for (int round = 1; round <= 40; ++round) {
    const std::vector<int> own(cells, round * size() + rank());
    std::vector<int> seen(cells);
    MPI_Request request = MPI_REQUEST_NULL;
    const auto write = round % 4 == 0 ? MPI_File_iwrite_at_all : MPI_File_iwrite_at;
    write(file, 0, own.data(), cells, MPI_INT, &request);
    MPI_File_read_at(file, 0, seen.data(), cells, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    CHECK(std::ranges::count(seen, seen.front()) == cells);
  }
}

std::vector<std::pair<MPI_File, int>> file_errors;

// NOLINTNEXTLINE(readability-non-const-parameter): the standard gives its type.
void note_file_error(MPI_File* file, int* code, ...) {
  file_errors.emplace_back(*file, *code);
}

TEST_CASE("errors go to the file's handler, which starts as that of MPI_FILE_NULL") {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_File_create_errhandler(note_file_error, &handler);
  MPI_File_set_errhandler(MPI_FILE_NULL, handler);
  MPI_Errhandler_free(&handler);
  TestFile file;
  file.open(MPI_MODE_RDONLY);
  file.open(MPI_MODE_WRONLY | MPI_MODE_CREATE);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);

  MPI_File_seek(file, -1, MPI_SEEK_SET);
  MPI_File_call_errhandler(file, MPI_ERR_QUOTA);
  int value = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_iread_all(file, &value, 1, MPI_INT, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  const std::vector<std::pair<MPI_File, int>> expected{{MPI_FILE_NULL, MPI_ERR_NO_SUCH_FILE},
                                                       {file, MPI_ERR_ARG},
                                                       {file, MPI_ERR_QUOTA},
                                                       {file, MPI_ERR_ACCESS}};
  CHECK(file_errors == expected);
}

// The standard forbids ending with a file open, but programs do.
struct Leftover {
  std::string path;
  std::vector<std::byte> data = pattern(8, 100);
};

Leftover& leftover() {
  static Leftover state;
  return state;
}

void leave_a_write_in_flight() {
  auto& [path, data] = leftover();
  const std::string name = "weft-leftover-" + std::to_string(getpid());
  path = std::filesystem::temp_directory_path() / name;
  MPI_File file = MPI_FILE_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_open(MPI_COMM_SELF, path.c_str(), MPI_MODE_WRONLY | MPI_MODE_CREATE, MPI_INFO_NULL,
                &file);
  MPI_File shared = MPI_FILE_NULL;  // Rank 0 may be answering for its shared pointer.
  MPI_File_open(MPI_COMM_WORLD, path.c_str(), MPI_MODE_RDONLY, MPI_INFO_NULL, &shared);

  // Each write starts only when the one before it has ended.
  MPI_File_set_atomicity(file, 1);
  for (const std::byte& each : data) {
    MPI_File_iwrite(file, &each, 1, MPI_BYTE, &request);
    MPI_Request_free(&request);
  }
}

void check_that_the_write_ended() {
  const std::size_t bytes = std::filesystem::file_size(leftover().path);
  std::filesystem::remove(leftover().path);
  if (bytes != leftover().data.size()) {
    throw std::runtime_error{"MPI_Finalize has dropped a write"};
  }
}

const bool files_are_left_open = configure(
    {.before_finalize = leave_a_write_in_flight, .after_finalize = check_that_the_write_ended});

}  // namespace
}  // namespace weft::test
