// How many system calls the reads and writes of files take, and how much memory.
#include <linux/magic.h>
#include <malloc.h>
#include <sys/vfs.h>

#include "file_system_calls.hpp"
#include "files.hpp"
#include "mpi/comm/communicators.hpp"

namespace weft::test {
namespace {

constexpr int window = 64 * base::kibibyte;

TEST_CASE("interleaved runs are written and read a stripe at a time") {
  constexpr int run = 24;
  constexpr int share = 9 * window;
  const TestFile file{MPI_MODE_RDWR, {{"cb_buffer_size", std::to_string(window)}}};
  const std::vector<std::byte> whole = pattern(4, share * size());
  const std::vector<std::byte> own = own_runs(whole, run);
  std::vector<std::byte> read(share);
  file.view_own_runs(run);
  {
    const SystemCalls calls;
    MPI_File_write_at_all(file, 0, own.data(), share, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, 0, read.data(), share, MPI_BYTE, MPI_STATUS_IGNORE);
    // A single rank's runs touch, and go straight from its buffer.
    const int expected = size() == 1 ? 1 : 9 * size();
    CHECK(SystemCalls::on_all_ranks(calls.writes) == expected);
    CHECK(SystemCalls::on_all_ranks(calls.reads) == expected);
    CHECK(calls.largest_bytes <= static_cast<std::size_t>(size() == 1 ? share : window));
  }
  CHECK(mismatch(file.contents(), whole) == "");
  CHECK(mismatch(read, own) == "");
}

TEST_CASE("on a local disk only many short runs take two phases, unless a hint asks for it") {
  struct statfs facts {};
  REQUIRE(statfs("/dev/shm", &facts) == 0);
  REQUIRE(facts.f_type == TMPFS_MAGIC);
  const auto writes_of = [](int run, int runs, HintList hints) {
    TestFile file{std::filesystem::path{"/dev/shm"}};
    REQUIRE(file.open(MPI_MODE_RDWR | MPI_MODE_CREATE, hints) == MPI_SUCCESS);
    const int share = run * runs;
    const std::vector<std::byte> whole = pattern(9, static_cast<std::size_t>(share) * size());
    const std::vector<std::byte> own = own_runs(whole, run);
    file.view_own_runs(run);
    const SystemCalls calls;
    MPI_File_write_at_all(file, 0, own.data(), share, MPI_BYTE, MPI_STATUS_IGNORE);
    CHECK(mismatch(file.contents(), whole) == "");
    return SystemCalls::on_all_ranks(calls.writes);
  };
  CHECK(writes_of(64, 50, {}) == 1);
  CHECK(writes_of(64, 2, {}) == (size() == 1 ? 1 : 2 * size()));
  // Only on one node do stripes shrink, to give each aggregator a part.
  const int windows = world_shares_memory() ? size() : 1;
  CHECK(writes_of(64, 4096, {}) == windows);
  CHECK(writes_of(8192, 20, {}) == (size() == 1 ? 1 : 20 * size()));
  CHECK(writes_of(8192, 20, {{"collective_buffering", "true"}}) == 1);
}

TEST_CASE("a hint turns two-phase I/O off, and then only reads skip over the gaps") {
  const TestFile file{MPI_MODE_RDWR, {{"collective_buffering", "false"}}};
  const std::vector<std::byte> own = pattern(rank(), 800);
  std::vector<std::byte> read(own.size());
  file.view_own_runs(8);
  const SystemCalls calls;
  MPI_File_write_at_all(file, 0, own.data(), 800, MPI_BYTE, MPI_STATUS_IGNORE);
  MPI_File_read_at(file, 0, read.data(), 800, MPI_BYTE, MPI_STATUS_IGNORE);
  CHECK(calls.writes == (size() == 1 ? 1 : 100));
  CHECK(calls.reads == 1);
  CHECK(mismatch(read, own) == "");
}

TEST_CASE("a write of thousands of runs with gaps says that it is slow") {
  const TestFile file{MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE};
  const std::vector<std::byte> data = pattern(0, 5000);
  file.view_own_runs(1);
  CHECK(notices_of_write(file, data.data(), 500) == "");
  const std::string notices = notices_of_write(file, data.data(), 5000);
  CHECK((notices.find("takes 5000 system calls") != std::string::npos) ==
        (rank() == 0 && size() > 1));
}

TEST_CASE("one rank's long run goes whole, while the others' short ones take two phases") {
  constexpr int large = 2 * base::mebibyte;
  const TestFile file{MPI_MODE_RDWR, {{"cb_nodes", "1"}}};
  const std::vector<std::byte> whole = pattern(5, large + 100 * (size() - 1));
  const int start = rank() == 0 ? 0 : large + 100 * (rank() - 1);
  {
    const SystemCalls calls;
    MPI_File_write_at_all(file, start, &whole[start], rank() == 0 ? large : 100, MPI_BYTE,
                          MPI_STATUS_IGNORE);
    CHECK(SystemCalls::on_all_ranks(calls.writes) == std::min(size(), 2));
  }
  CHECK(mismatch(file.contents(), whole) == "");
}

TEST_CASE("the cost follows the runs, and not the terabyte between them") {
  constexpr MPI_Aint terabyte = MPI_Aint{1} << 40;
  const TestFile file{MPI_MODE_RDWR, {{"cb_buffer_size", "4096"}}};
  const std::array own{rank(), -rank()};
  std::array<int, 2> read{};
  MPI_File_write_at_all(file, terabyte / size() * rank(), own.data(), 2, MPI_INT,
                        MPI_STATUS_IGNORE);
  MPI_File_read_at_all(file, terabyte / size() * rank(), read.data(), 2, MPI_INT,
                       MPI_STATUS_IGNORE);
  CHECK(read == own);

  MPI_Datatype far_apart = MPI_DATATYPE_NULL;
  MPI_Type_create_hvector(2, 1, terabyte, MPI_INT, &far_apart);
  MPI_Type_commit(&far_apart);
  MPI_File_set_view(file, MPI_Offset{4} * rank(), MPI_INT, far_apart, "native", MPI_INFO_NULL);
  MPI_Type_free(&far_apart);
  read = {};
  MPI_File_write_at_all(file, 0, own.data(), 2, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_read_at_all(file, 0, read.data(), 2, MPI_INT, MPI_STATUS_IGNORE);
  CHECK(read == own);
}

// A sanitizer holds on to freed memory.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
// The most memory that the process has had since the last call.
std::size_t take_peak_resident_bytes() {
  std::ifstream status{"/proc/self/status"};
  std::size_t kibibytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  REQUIRE(status >> kibibytes);
  REQUIRE(std::ofstream{"/proc/self/clear_refs"} << "5" << std::flush);
  return kibibytes * base::kibibyte;
}

TEST_CASE("two-phase I/O needs a few stripes of memory, however much is moved") {
  constexpr int share = 24 * base::mebibyte;
  const TestFile file{MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, {{"cb_buffer_size", "256K"}}};
  std::vector<std::byte> own(share, std::byte{1});
  file.view_own_runs(16 * base::kibibyte);
  MPI_File_write_at_all(file, 0, own.data(), share / 24, MPI_BYTE, MPI_STATUS_IGNORE);
  malloc_trim(0);
  take_peak_resident_bytes();
  const std::size_t before = take_peak_resident_bytes();
  CHECK(MPI_File_write_at_all(file, 0, own.data(), share, MPI_BYTE, MPI_STATUS_IGNORE) == 0);
  CHECK(MPI_File_read_at_all(file, 0, own.data(), share, MPI_BYTE, MPI_STATUS_IGNORE) == 0);
  CHECK(take_peak_resident_bytes() < before + share / 3);
}
#endif

}  // namespace
}  // namespace weft::test
