// Files on NFS, by way of a mock that caches as NFS does, and on a system without fallocate.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>

#include "file_nfs_client.hpp"
#include "file_privileges.hpp"
#include "files.hpp"

namespace weft::test {
namespace {

constexpr int page_of_ints = 1024;

// From now on this thread finds no fallocate, so the C library emulates it.
void remove_fallocate() {
  std::array<sock_filter, 4> filter{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fallocate, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EOPNOTSUPP),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{filter.size(), filter.data()};
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

MPI_File open_alone(const TestFile& file, int mode) {
  MPI_File own = MPI_FILE_NULL;
  REQUIRE(MPI_File_open(MPI_COMM_SELF, file.path.c_str(), mode, MPI_INFO_NULL, &own) ==
          MPI_SUCCESS);
  return own;
}

TEST_CASE("on NFS a file is created for ranks that remember its name as missing") {
  const int exclusive = GENERATE(0, int{MPI_MODE_EXCL});
  TestFile file;
  const NfsClient client{file.path.parent_path()};
  MPI_File own = MPI_FILE_NULL;
  CHECK(MPI_File_open(MPI_COMM_SELF, file.path.c_str(), MPI_MODE_RDONLY, MPI_INFO_NULL, &own) ==
        MPI_ERR_NO_SUCH_FILE);
  barrier();
  CHECK(file.open(MPI_MODE_WRONLY | MPI_MODE_CREATE | exclusive) == MPI_SUCCESS);
}

TEST_CASE("on a local disk no rank but the first creates a file") {
  TestFile file;
  file.path += rank() == 0 ? "" : ".elsewhere";
  CHECK(file.open(MPI_MODE_WRONLY | MPI_MODE_CREATE) == MPI_ERR_NO_SUCH_FILE);
}

TEST_CASE("on NFS every rank finds the size that another has given the file") {
  const int access = GENERATE(int{MPI_MODE_RDONLY}, int{MPI_MODE_WRONLY});
  TestFile file;
  file.replace_contents({});
  const NfsClient client{file.path.parent_path()};
  REQUIRE(file.open(access) == MPI_SUCCESS);
  MPI_Offset bytes = -1;
  file.replace_contents(pattern(1, 100));
  CHECK(MPI_File_get_size(file, &bytes) == MPI_SUCCESS);
  CHECK(bytes == 100);

  file.replace_contents(pattern(1, 30));
  MPI_File_seek(file, 0, MPI_SEEK_END);
  MPI_File_get_position(file, &bytes);
  CHECK(bytes == 30);
}

TEST_CASE("on NFS a sync, a barrier and a sync show the writes of separate opens to one page") {
  const TestFile file;
  const std::vector<int> old_values(size(), -1);
  file.replace_contents(std::as_bytes(std::span{old_values}));
  const NfsClient client{file.path.parent_path()};
  MPI_File own = open_alone(file, MPI_MODE_RDWR);
  barrier();

  const int value = rank();
  MPI_File_write_at(own, value * MPI_Offset{sizeof value}, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_sync(own);
  barrier();
  MPI_File_sync(own);
  std::vector<int> seen(size());
  MPI_File_read_at(own, 0, seen.data(), size(), MPI_INT, MPI_STATUS_IGNORE);
  CHECK(seen == counting(size()));
  MPI_File_close(&own);
}

TEST_CASE("on NFS a file that one node promises to have to itself takes no locks") {
  const TestFile file;
  const NfsClient client{file.path.parent_path()};
  if (rank() == 0) {
    MPI_File own = open_alone(file, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_UNIQUE_OPEN);
    const int value = 1;
    CHECK(MPI_File_write(own, &value, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    CHECK(NfsClient::locks_taken() == 0);
    MPI_File_close(&own);
  }
}

TEST_CASE("on NFS preallocating keeps what another rank has written") {
  TestFile file;
  const NfsClient client{file.path.parent_path()};
  REQUIRE(file.open(MPI_MODE_RDWR | MPI_MODE_CREATE) == MPI_SUCCESS);
  std::vector<int> values(page_of_ints, -1);
  if (rank() == size() - 1) {
    MPI_File_write(file, values.data(), page_of_ints, MPI_INT, MPI_STATUS_IGNORE);
  }
  CHECK(MPI_File_preallocate(file, 2 * page_of_ints * sizeof(int)) == MPI_SUCCESS);
  values.resize(2 * page_of_ints);
  CHECK(mismatch(file.contents(), std::as_bytes(std::span{values})) == "");
}

TEST_CASE("without fallocate a write-only file that has data is preallocated, readable or not") {
  constexpr MPI_Offset reserved_bytes = 1 << 20;
  const mode_t permissions = GENERATE(0600, 0200);
  remove_fallocate();
  TestFile file;
  std::vector<std::byte> expected = pattern(4, 10'000);
  file.replace_contents(expected);
  chmod(file.path.c_str(), permissions);
  {
    const WithoutPrivileges ordinary;
    REQUIRE(file.open(MPI_MODE_WRONLY) == MPI_SUCCESS);
    CHECK(MPI_File_preallocate(file, 5000) == MPI_SUCCESS);
    CHECK(MPI_File_preallocate(file, reserved_bytes) == MPI_SUCCESS);
  }
  chmod(file.path.c_str(), 0600);
  expected.resize(reserved_bytes);
  CHECK(mismatch(file.contents(), expected) == "");
}

}  // namespace
}  // namespace weft::test
