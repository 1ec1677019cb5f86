// What every rank learns when a file is missing, forbidden, full or broken, or an argument is bad.
#include <sys/stat.h>

#include <cerrno>
#include <limits>

#include "file_privileges.hpp"
#include "file_system_calls.hpp"
#include "files.hpp"
#include "support/resource_limit.hpp"

namespace weft::test {
namespace {

bool names(int code, const std::string& cause) {
  return error_text(code).find(cause) != std::string::npos;
}

TEST_CASE("a file that is missing, forbidden or no file gives its class and name on every rank") {
  TestFile file;
  CHECK(file.open(MPI_MODE_RDWR) == MPI_ERR_NO_SUCH_FILE);
  CHECK(names(MPI_ERR_NO_SUCH_FILE, file.path));
  CHECK(MPI_File_delete(file.path.c_str(), MPI_INFO_NULL) == MPI_ERR_NO_SUCH_FILE);

  file.replace_contents({});
  chmod(file.path.c_str(), 0);
  {
    const WithoutPrivileges ordinary;
    CHECK(file.open(MPI_MODE_RDONLY) == MPI_ERR_ACCESS);
  }
  chmod(file.path.c_str(), 0600);
  barrier();

  const auto open_on_last_rank = [&](const std::string& name) {
    const std::string own = rank() == size() - 1 ? name : file.path.string();
    return MPI_File_open(MPI_COMM_WORLD, own.c_str(), MPI_MODE_RDONLY, MPI_INFO_NULL, &file.handle);
  };
  const std::string pipe = file.path.string() + ".pipe";
  CHECK(open_on_last_rank(pipe) == MPI_ERR_NO_SUCH_FILE);
  mkfifo(pipe.c_str(), 0600);
  CHECK(open_on_last_rank(pipe) == MPI_ERR_BAD_FILE);
  CHECK(open_on_last_rank(file.path.parent_path()) == MPI_ERR_BAD_FILE);
  CHECK(open_on_last_rank(std::string(5000, 'x')) == MPI_ERR_BAD_FILE);
}

TEST_CASE("a disk that fills or breaks under one rank fails a collective call on all") {
  constexpr int share = 40'000;
  const int run = GENERATE(10, 40'000);
  const TestFile file{MPI_MODE_RDWR, {{"cb_buffer_size", "4096"}, {"cb_nodes", "99"}}};
  const std::vector<std::byte> whole = pattern(6, share * size());
  std::vector<std::byte> own = own_runs(whole, run);
  file.view_own_runs(run);
  {
    SystemCalls calls;
    calls.failing_offset = rank() == size() - 1 ? share * size() - share / 2 : calls.failing_offset;
    calls.error = ENOSPC;
    CHECK(MPI_File_write_at_all(file, 0, own.data(), share, MPI_BYTE, MPI_STATUS_IGNORE) ==
          MPI_ERR_NO_SPACE);
    CHECK(names(MPI_ERR_NO_SPACE, "No space left"));

    calls.error = EDQUOT;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    MPI_File_iwrite_at_all(file, 0, own.data(), share, MPI_BYTE, &request);
    CHECK(MPI_Wait(&request, &status) == MPI_ERR_QUOTA);
    CHECK(elements_in(status) == 0);
    CHECK(MPI_File_write_at(file, 0, own.data(), share, MPI_BYTE, MPI_STATUS_IGNORE) ==
          (rank() == size() - 1 ? MPI_ERR_QUOTA : MPI_SUCCESS));

    calls.error = EIO;
    std::vector<std::byte> read(share);
    MPI_File_read_at_all_begin(file, 0, read.data(), share, MPI_BYTE);
    CHECK(MPI_File_read_at_all_end(file, read.data(), MPI_STATUS_IGNORE) == MPI_ERR_IO);
  }
  CHECK(MPI_File_write_at_all(file, 0, own.data(), share, MPI_BYTE, MPI_STATUS_IGNORE) == 0);
  CHECK(mismatch(file.contents(), whole) == "");
}

TEST_CASE("an error that the system reports late comes out of the sync or the close") {
  TestFile file{MPI_MODE_WRONLY};
  SystemCalls calls;
  CHECK(MPI_File_sync(file) == MPI_SUCCESS);
  CHECK(calls.syncs == 0);

  const int value = 0;
  calls.sync_error = rank() == size() - 1 ? ENOSPC : 0;
  MPI_File_write(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
  CHECK(MPI_File_sync(file) == MPI_ERR_NO_SPACE);
  MPI_File_write(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
  CHECK(MPI_File_close(&file.handle) == MPI_ERR_NO_SPACE);
  CHECK(file.handle == MPI_FILE_NULL);
}

TEST_CASE("system calls that are interrupted or cut short are taken up again") {
  const TestFile file{MPI_MODE_RDWR};
  const std::vector<std::byte> own = pattern(rank(), 5000);
  std::vector<std::byte> read(own.size());
  file.view_own_runs(100);
  SystemCalls calls;
  calls.stutter_bytes = 77;
  CHECK(MPI_File_write_at_all(file, 0, own.data(), 5000, MPI_BYTE, MPI_STATUS_IGNORE) == 0);
  CHECK(MPI_File_read_at(file, 0, read.data(), 5000, MPI_BYTE, MPI_STATUS_IGNORE) == 0);
  CHECK(mismatch(read, own) == "");
}

TEST_CASE("one rank's bad argument fails a collective call on all, and none waits") {
  const TestFile file{MPI_MODE_RDWR};
  file.view_as(MPI_INT);
  const bool is_failing_rank = rank() == size() - 1;
  const std::array<int, 2> data{};
  const auto write = [&](MPI_Offset offset, int count, MPI_Datatype type) {
    return MPI_File_write_at_all(file, is_failing_rank ? offset : 0, data.data(),
                                 is_failing_rank ? count : 1, is_failing_rank ? type : MPI_INT,
                                 MPI_STATUS_IGNORE);
  };
  CHECK(write(-1, 1, MPI_INT) == MPI_ERR_ARG);
  CHECK(write(std::numeric_limits<MPI_Offset>::max() / 4, 2, MPI_INT) == MPI_ERR_ARG);
  CHECK(write(0, -1, MPI_INT) == MPI_ERR_COUNT);
  CHECK(write(0, 1, MPI_DATATYPE_NULL) == MPI_ERR_TYPE);
  CHECK(MPI_File_write_ordered(file, data.data(), is_failing_rank ? -1 : 1, MPI_INT,
                               MPI_STATUS_IGNORE) == MPI_ERR_COUNT);
}

TEST_CASE("a bad view is refused on every rank, and an empty one takes no data") {
  const TestFile file{MPI_MODE_RDWR};
  const bool is_failing_rank = rank() == size() - 1;
  const auto set_view = [&](MPI_Offset start, MPI_Datatype filetype, const char* representation) {
    return MPI_File_set_view(file, is_failing_rank ? start : 0, MPI_INT,
                             is_failing_rank ? filetype : MPI_INT,
                             is_failing_rank ? representation : "native", MPI_INFO_NULL);
  };
  const int before = -1;
  MPI_Datatype negative = MPI_DATATYPE_NULL;
  MPI_Datatype empty = MPI_DATATYPE_NULL;
  MPI_Type_create_indexed_block(1, 1, &before, MPI_INT, &negative);
  MPI_Type_contiguous(0, MPI_INT, &empty);
  CHECK(set_view(0, empty, "native") == MPI_ERR_TYPE);
  MPI_Type_commit(&negative);
  MPI_Type_commit(&empty);
  CHECK(set_view(0, negative, "native") == MPI_ERR_TYPE);
  CHECK(set_view(0, MPI_SHORT, "native") == MPI_ERR_TYPE);
  CHECK(set_view(MPI_DISPLACEMENT_CURRENT, MPI_INT, "native") == MPI_ERR_ARG);
  CHECK(set_view(0, MPI_INT, "morse") == MPI_ERR_UNSUPPORTED_DATAREP);
  CHECK(set_view(0, MPI_INT, "external32") == (size() > 1 ? MPI_ERR_NOT_SAME : MPI_SUCCESS));

  REQUIRE(set_view(0, empty, "native") == MPI_SUCCESS);
  CHECK(MPI_File_write_all(file, &before, is_failing_rank ? 0 : 1, MPI_INT, MPI_STATUS_IGNORE) ==
        0);
  CHECK(MPI_File_write_all(file, &before, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_ERR_TYPE);
  MPI_Type_free(&negative);
  MPI_Type_free(&empty);
}

TEST_CASE("after a failed view every access fails until a view is set, and one line says why") {
  const TestFile file{MPI_MODE_RDWR};
  const bool is_failing_rank = rank() == size() - 1;
  const auto check_refusals = [&](int code, MPI_Datatype etype, const char* representation,
                                  MPI_Info info) {
    CAPTURE(code);
    int value = 1;
    std::vector<int> codes;
    const std::string printed = printed_during([&] {
      codes.push_back(MPI_File_set_view(file, 0, is_failing_rank ? etype : MPI_INT, MPI_INT,
                                        is_failing_rank ? representation : "native",
                                        is_failing_rank ? info : MPI_INFO_NULL));
      MPI_Request request = MPI_REQUEST_NULL;
      codes.push_back(MPI_File_write(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
      codes.push_back(MPI_File_write_at_all(file, 0, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
      codes.push_back(MPI_File_write_ordered(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
      codes.push_back(MPI_File_iwrite_shared(file, &value, 1, MPI_INT, &request));
      codes.push_back(MPI_File_read_at(file, 0, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
    });
    CHECK(codes == std::vector<int>(6, code));
    int lines = static_cast<int>(std::ranges::count(printed, '\n'));
    CHECK((lines == 0 ||
           printed.find(file.path.string() +
                        "\" fail until a view is set, because MPI_File_set_view failed") !=
               std::string::npos));
    MPI_Allreduce(MPI_IN_PLACE, &lines, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(lines == 1);
  };
  MPI_Info freed = MPI_INFO_NULL;
  MPI_Info_create(&freed);
  MPI_Info copy = freed;
  MPI_Info_free(&copy);
  check_refusals(MPI_ERR_UNSUPPORTED_DATAREP, MPI_INT, "morse", MPI_INFO_NULL);
  check_refusals(MPI_ERR_TYPE, MPI_DATATYPE_NULL, "native", MPI_INFO_NULL);
  check_refusals(MPI_ERR_ARG, MPI_INT, nullptr, MPI_INFO_NULL);
  check_refusals(MPI_ERR_INFO, MPI_INT, "native", freed);
  if (size() > 1) {
    check_refusals(MPI_ERR_NOT_SAME, MPI_INT, "external32", MPI_INFO_NULL);
  }
  CHECK(file.contents().empty());

  file.view_as(MPI_INT);
  const int own = rank();
  CHECK(MPI_File_write_ordered(file, &own, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  CHECK(file.contents<int>() == counting(size()));
}

TEST_CASE("an open file takes one descriptor, and can be closed when none is left") {
  constexpr int room = 120;
  constexpr int kept_for_collectives = 40;
  TestFile file;
  file.replace_contents({});
  const auto in_use = std::ranges::distance(std::filesystem::directory_iterator{"/proc/self/fd"});
  const ResourceLimit limit{RLIMIT_NOFILE,
                            static_cast<rlim_t>(in_use + room + kept_for_collectives)};
  std::vector<MPI_File> files(room);
  for (MPI_File& each : files) {
    REQUIRE(MPI_File_open(MPI_COMM_WORLD, file.path.c_str(), MPI_MODE_RDONLY, MPI_INFO_NULL,
                          &each) == MPI_SUCCESS);
  }

  MPI_File_seek_shared(files.front(), 5, MPI_SEEK_SET);
  MPI_Offset first = -1;
  MPI_Offset last = -1;
  MPI_File_get_position_shared(files.front(), &first);
  MPI_File_get_position_shared(files.back(), &last);
  CHECK((first == 5 && last == 0));
  barrier();

  std::vector<int> copies;
  for (int copy = dup(STDERR_FILENO); copy >= 0; copy = dup(STDERR_FILENO)) {
    copies.push_back(copy);
  }
  const int code = MPI_File_close(&files.back());
  files.pop_back();
  std::ranges::for_each(copies, close);
  CHECK(code == MPI_SUCCESS);
  for (MPI_File& each : files) {
    MPI_File_close(&each);
  }
}

}  // namespace
}  // namespace weft::test
