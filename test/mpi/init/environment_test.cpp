// What a program may ask of the library before, during and after the world model.
#include <unistd.h>

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "support/mpi.hpp"

namespace weft::test {
namespace {

std::string value_in(MPI_Info info, const char* key) {
  std::array<char, MPI_MAX_INFO_VAL> value{};
  int length = value.size();
  int found = 0;
  MPI_Info_get_string(info, key, &length, value.data(), &found);
  return value.data();
}

std::string phase() {
  int initialized = 0;
  int finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  return finalized != 0 ? "after" : (initialized != 0 ? "during" : "before");
}

void insist(bool condition, const char* claim) {
  if (!condition) {
    throw std::runtime_error{claim};
  }
}

MPI_Info early_info = MPI_INFO_NULL;
std::string deletions;

void before_init() {
  insist(phase() == "before", "MPI is not initialized at first");
  MPI_Info_create(&early_info);
  MPI_Info_set(early_info, "made", "early");
}

int note_deletion(MPI_Comm /*comm*/, int /*key*/, void* name, void* /*state*/) {
  deletions += static_cast<const char*>(name) + phase() + " ";
  return MPI_Barrier(MPI_COMM_WORLD);
}

void before_finalize() {
  for (const char* name : {"first:", "second:"}) {
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_deletion, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, const_cast<char*>(name));
  }
}

void after_finalize() {
  insist(phase() == "after", "MPI is finalized at last");
  insist(deletions == "second:during first:during ", "attributes go first, the newest first");
  insist(value_in(early_info, "made") == "early", "an info outlives the world");
  MPI_Info_free(&early_info);
}

const bool checks_each_phase =
    configure({MPI_THREAD_FUNNELED, before_init, before_finalize, after_finalize});

TEST_CASE("the library names itself, its standard and its host") {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  CHECK(std::string(text.data(), length + 1).starts_with("Weft "));
  CHECK(std::string{text.data()}.size() == static_cast<std::size_t>(length));

  std::array<char, MPI_MAX_PROCESSOR_NAME> host{};
  gethostname(host.data(), host.size());
  MPI_Get_processor_name(text.data(), &length);
  CHECK(std::string{text.data()} == host.data());

  std::array<int, 4> versions{};
  MPI_Get_version(versions.data(), &versions[1]);
  MPI_Abi_get_version(&versions[2], &versions[3]);
  CHECK(versions == std::array{5, 0, 1, 0});
}

TEST_CASE("the world has the thread level that was asked for, and says how it was started") {
  int level = 0;
  int is_main = 0;
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&is_main);
  CHECK((level == MPI_THREAD_FUNNELED && is_main == 1));
  CHECK(value_in(MPI_INFO_ENV, "thread_level") == "MPI_THREAD_FUNNELED");
  CHECK(value_in(MPI_INFO_ENV, "maxprocs") == std::to_string(size()));
}

TEST_CASE("a second MPI_Init is an error") {
  const ErrorsReturn returning{MPI_COMM_SELF};
  CHECK(MPI_Init(nullptr, nullptr) == MPI_ERR_OTHER);
}

TEST_CASE("the clock counts seconds and never goes back") {
  const double start = MPI_Wtime();
  usleep(2000);
  CHECK(MPI_Wtime() - start >= 0.002);
  CHECK((MPI_Wtick() > 0 && MPI_Wtick() <= 0.01));
}

TEST_CASE("allocated memory has the alignment that is asked for") {
  const ErrorsReturn returning{MPI_COMM_SELF};
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536");
  char* memory = nullptr;
  REQUIRE(MPI_Alloc_mem(100, info, &memory) == MPI_SUCCESS);
  MPI_Aint first = 0;
  MPI_Aint last = 0;
  MPI_Get_address(memory, &first);
  MPI_Get_address(&memory[99], &last);
  CHECK(first % 65536 == 0);
  CHECK((MPI_Aint_diff(first, last) == -99 && MPI_Aint_add(first, 99) == last));
  MPI_Free_mem(memory);

  MPI_Info_set(info, "mpi_minimum_memory_alignment", "48");
  CHECK(MPI_Alloc_mem(100, info, &memory) == MPI_ERR_ARG);
  CHECK(MPI_Alloc_mem(-1, MPI_INFO_NULL, &memory) == MPI_ERR_ARG);
  MPI_Info_free(&info);
}

TEST_CASE("handles survive conversion to integers, and predefined ones keep their values") {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  CHECK(MPI_Comm_f2c(MPI_Comm_c2f(comm)) == comm);
  CHECK(MPI_Comm_toint(comm) >= 4096);
  CHECK(MPI_Comm_toint(MPI_COMM_WORLD) == 0x101);
  CHECK(MPI_Info_fromint(MPI_Info_toint(early_info)) == early_info);
  MPI_Comm_free(&comm);
}

TEST_CASE("what a Fortran binding says of its compiler is kept, and only once") {
  const ErrorsReturn returning{MPI_COMM_SELF};
  MPI_Info info = MPI_INFO_ENV;
  MPI_Abi_get_fortran_info(&info);
  CHECK(info == MPI_INFO_NULL);
  CHECK(MPI_Abi_set_fortran_info(early_info) == MPI_SUCCESS);
  CHECK(MPI_Abi_set_fortran_info(early_info) == MPI_ERR_ABI);
  MPI_Abi_get_fortran_info(&info);
  CHECK(value_in(info, "made") == "early");
  MPI_Info_free(&info);

  std::int32_t yes = -1;
  std::int32_t no = 0;
  int is_set = 1;
  MPI_Abi_get_fortran_booleans(4, &yes, &no, &is_set);
  CHECK(is_set == 0);
  MPI_Abi_set_fortran_booleans(4, &yes, &no);
  MPI_Abi_get_fortran_booleans(4, &no, &yes, &is_set);
  CHECK((is_set == 1 && no == -1 && yes == 0));

  MPI_Abi_get_info(&info);
  CHECK(value_in(info, "mpi_count_size") == "8");
  MPI_Info_free(&info);
}

TEST_CASE("every way to ask for CUDA support says whether there is a driver") {
  const int expected = device_count() > 0 ? 1 : 0;
  int supported = -1;
  MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &supported);
  CHECK(supported == expected);
  CHECK(MPIX_Query_cuda_support() == expected);
  CHECK((value_in(MPI_INFO_ENV, "mpi_memory_alloc_kinds").find("cuda") != std::string::npos) ==
        (expected == 1));
  MPIX_GPU_query_support(MPIX_GPU_SUPPORT_HIP, &supported);
  CHECK(supported == 0);
}

}  // namespace
}  // namespace weft::test
