// Files and device buffers, staged and through cuFile.
//
// With WEFT_IO_CUFILE=always it fails unless cuFile really moves the data: test/fake_cuda's mock
// library on the mock driver, and NVIDIA's library on a GPU.
#include <cstdlib>
#include <string_view>

#include "files.hpp"

namespace weft::test {
namespace {

bool cufile_is_forced() {
  const char* const setting = std::getenv("WEFT_IO_CUFILE");
  return setting != nullptr && std::string_view{setting} == "always";
}

constexpr int scratch_mode = MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;

// Writes and reads this rank's runs of a file collectively.
void check_round_trip(const TestFile& file, MemoryKind kind, int run, int runs) {
  const int share = run * runs;
  const std::vector<std::byte> whole = pattern(run, static_cast<std::size_t>(share) * size());
  const std::vector<std::byte> own = own_runs(whole, run);
  const Memory source = Memory::holding(kind, own, {.offset = 1});
  const Memory target{kind, own.size()};
  file.view_own_runs(run);
  CHECK(MPI_File_write_at_all(file, 0, source.data(), share, MPI_BYTE, MPI_STATUS_IGNORE) == 0);
  CHECK(mismatch(file.contents(), whole) == "");

  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_iread_at_all(file, 0, target.data(), share, MPI_BYTE, &request);
  CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  CHECK(target.mismatch(own) == "");
}

TEST_CASE("long runs that share pages go through cuFile if it is forced") {
  const TestFile file{scratch_mode};
  check_round_trip(file, MemoryKind::device, 4'300'003, 2);
  if (cufile_is_forced()) {
    CHECK(file.hint("weft_device_path") == "cufile");
  } else if (!std::filesystem::exists("/proc/driver/nvidia-fs")) {
    CHECK(file.hint("weft_device_path") == "staged");
  }
}

TEST_CASE("every kind of memory is written and read, in two phases or not") {
  for (const MemoryKind kind : memory_kinds()) {
    INFO(kind);
    check_round_trip(TestFile{scratch_mode, {{"cb_buffer_size", "64K"}}}, kind, 52, 2000);
    check_round_trip(TestFile{scratch_mode}, kind, 100'001, 2);
  }
}

TEST_CASE("a read that meets the end of the file leaves the rest of the device buffer alone") {
  constexpr int wanted = 100'000;
  const TestFile file{scratch_mode};
  for (const int file_bytes : {0, 1000, 40'960, 50'001}) {
    const std::vector<std::byte> whole = pattern(7, file_bytes);
    file.replace_contents(whole);
    const int start = std::min(file_bytes, 3);
    const Memory target{MemoryKind::device, wanted};
    MPI_Status status;
    CHECK(MPI_File_read_at(file, start, target.data(), wanted, MPI_BYTE, &status) == MPI_SUCCESS);
    CHECK(elements_in(status) == file_bytes - start);
    CHECK(target.mismatch(std::span{whole}.subspan(start)) == "");
  }
}

TEST_CASE("a device buffer with gaps is packed and converted") {
  MPI_Datatype every_other = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  const Memory source = Memory::holding(MemoryKind::device, std::vector{1, 2, 3});
  for (const bool external : {false, true}) {
    const TestFile file{scratch_mode};
    file.view_as(MPI_INT, external ? "external32" : "native");
    const Memory target = Memory::holding(MemoryKind::device, std::vector{0, 0, 0});
    MPI_File_write_ordered(file, source.data(), 1, every_other, MPI_STATUS_IGNORE);
    CHECK(file.contents<int>().back() == (external ? 3 << 24 : 3));
    MPI_File_read_at(file, 0, target.data(), 1, every_other, MPI_STATUS_IGNORE);
    CHECK(target.read<int>() == std::vector{1, 0, 3});
  }
  MPI_Type_free(&every_other);
}

TEST_CASE("data is staged, with a notice, if cuFile refuses the file or fails", "[fake_driver]") {
  setenv("FAKE_CUFILE_FAILS", "cuFileHandleRegister", 1);
  const Memory data{MemoryKind::device, 100'000};
  const std::string notices = notices_of_write(TestFile{scratch_mode}, data.data(), 100'000);
  CHECK((notices.find("cuFileHandleRegister failed with error 5008") != std::string::npos) ==
        (rank() == 0 && cufile_is_forced()));

  for (const char* const call : {"cuFileHandleRegister", "cuFileWrite", "cuFileRead"}) {
    setenv("FAKE_CUFILE_FAILS", call, 1);
    const TestFile file{scratch_mode, {{"collective_buffering", "false"}}};
    check_round_trip(file, MemoryKind::device, 100'001, 2);
    CHECK(file.hint("weft_device_path") == "staged");
  }
  unsetenv("FAKE_CUFILE_FAILS");
}

}  // namespace
}  // namespace weft::test
