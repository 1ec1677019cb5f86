// What a program may ask about the library, the machine and its sessions; and MPI's memory.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <map>
#include <optional>

#include "api/environment_entries.hpp"
#include "base/cpu.hpp"
#include "base/text.hpp"
#include "boot/process_environment.hpp"
#include "diag/profile/timeline.hpp"
#include "mpi/comm/hardware_split.hpp"
#include "mpi/init/process.hpp"

namespace weft::api {
namespace {

// A cache line, so that no two allocations share one.
constexpr std::size_t least_alignment = 64;

std::size_t alignment_asked_for(const mpi::Info& info) {
  const auto text = info.find("mpi_minimum_memory_alignment");
  const std::size_t alignment = text ? base::parse_bytes(*text).value_or(0) : least_alignment;
  if (!std::has_single_bit(alignment)) {
    base::fail(MPI_ERR_ARG, "mpi_minimum_memory_alignment is '{}', and must be a power of two",
               text.value_or(""));
  }
  return std::max(alignment, least_alignment);
}

// What a Fortran binding that is built apart from Weft has told it. Each part is told only once.
struct FortranAbi {
  struct Booleans {
    std::string true_bytes;
    std::string false_bytes;
  };

  std::optional<mpi::Info> info;
  std::map<int, Booleans> booleans_by_size;
};

FortranAbi& fortran_abi() {
  static auto* const told = new FortranAbi;
  return *told;
}

void check_logicals(int size, const void* logical_true, const void* logical_false) {
  constexpr int largest = 16;
  if (size <= 0 || size > largest || !std::has_single_bit(static_cast<unsigned>(size))) {
    base::fail(MPI_ERR_ARG, "a LOGICAL has 1, 2, 4, 8 or 16 bytes, not {}", size);
  }
  if (logical_true == nullptr || logical_false == nullptr) {
    base::fail(MPI_ERR_ARG, "logical_true or logical_false is a null pointer");
  }
}

double seconds(base::Nanoseconds time) {
  return static_cast<double>(time) / base::second;
}

}  // namespace

MPI_Info session_get_info(mpi::Session& session) {
  return new_handle(session.info());
}

int session_get_num_psets(mpi::Session& /*session*/, const mpi::Info& /*info*/) {
  return mpi::Session::process_sets.size();
}

void session_get_nth_pset(mpi::Session& /*session*/, const mpi::Info& /*info*/, int n,
                          int& pset_len, char* pset_name) {
  const auto& names = mpi::Session::process_sets;
  if (n < 0 || n >= std::ssize(names)) {
    base::fail(MPI_ERR_ARG, "there is no process set {}; there are {}", n, names.size());
  }
  if (pset_len < 0 || (pset_len > 0 && pset_name == nullptr)) {
    base::fail(MPI_ERR_ARG, "pset_len is negative, or pset_name is a null pointer");
  }
  if (pset_len > 0) {
    pset_name[names[n].copy(pset_name, pset_len - 1)] = '\0';
  }
  pset_len = static_cast<int>(names[n].size()) + 1;
}

MPI_Info session_get_pset_info(mpi::Session& session, std::string_view pset_name) {
  return new_handle(session.describe(pset_name));
}

MPI_Group group_from_session_pset(mpi::Session& session, std::string_view pset_name) {
  return new_handle(session.group_of(pset_name));
}

void get_version(int& version, int& subversion) {
  version = MPI_VERSION;
  subversion = MPI_SUBVERSION;
}

std::string get_library_version() {
  return base::format("Weft {}, MPI {}.{}, standard ABI {}.{}", WEFT_VERSION, MPI_VERSION,
                      MPI_SUBVERSION, MPI_ABI_VERSION, MPI_ABI_SUBVERSION);
}

std::string get_processor_name() {
  return boot::own_host_name();
}

MPI_Info get_hw_resource_info() {
  return new_handle(mpi::describe_hardware());
}

double wtime() {
  return seconds(base::now());
}

double wtick() {
  timespec resolution{};
  clock_getres(CLOCK_MONOTONIC, &resolution);
  return seconds(resolution.tv_sec * base::second + resolution.tv_nsec);
}

// It exists for profiling tools to intercept.
void pcontrol(int level) {
  profile::Timeline::of_process().pause(level == 0);
}

void* alloc_mem(MPI_Aint size, const mpi::Info& info) {
  if (size < 0) {
    base::fail(MPI_ERR_ARG, "size is {}, and must not be negative", size);
  }
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment_asked_for(info), size) != 0) {
    base::fail(MPI_ERR_NO_MEM, "cannot allocate {} bytes of host memory", size);
  }
  return memory;
}

void free_mem(void* base) {
  std::free(base);
}

MPI_Aint get_address(const void* location) {
  return reinterpret_cast<MPI_Aint>(location);
}

// Addresses wrap around, which signed integers must not.
MPI_Aint aint_add(MPI_Aint base, MPI_Aint disp) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(base) + disp);
}

MPI_Aint aint_diff(MPI_Aint addr1, MPI_Aint addr2) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(addr1) - addr2);
}

void abi_get_version(int& abi_major, int& abi_minor) {
  abi_major = MPI_ABI_VERSION;
  abi_minor = MPI_ABI_SUBVERSION;
}

MPI_Info abi_get_info() {
  mpi::Info info;
  info.set("mpi_aint_size", std::to_string(sizeof(MPI_Aint)));
  info.set("mpi_count_size", std::to_string(sizeof(MPI_Count)));
  info.set("mpi_offset_size", std::to_string(sizeof(MPI_Offset)));
  return new_handle(std::move(info));
}

MPI_Info abi_get_fortran_info() {
  const std::optional<mpi::Info>& info = fortran_abi().info;
  return info ? new_handle(*info) : MPI_INFO_NULL;
}

void abi_set_fortran_info(mpi::Info& info) {
  if (fortran_abi().info) {
    base::fail(MPI_ERR_ABI, "the Fortran compiler has been described already");
  }
  fortran_abi().info = info;
}

bool abi_get_fortran_booleans(int logical_size, void* logical_true, void* logical_false) {
  check_logicals(logical_size, logical_true, logical_false);
  const auto& known = fortran_abi().booleans_by_size;
  const auto booleans = known.find(logical_size);
  if (booleans == known.end()) {
    return false;
  }
  std::memcpy(logical_true, booleans->second.true_bytes.data(), logical_size);
  std::memcpy(logical_false, booleans->second.false_bytes.data(), logical_size);
  return true;
}

void abi_set_fortran_booleans(int logical_size, void* logical_true, void* logical_false) {
  check_logicals(logical_size, logical_true, logical_false);
  const auto bytes_at = [&](const void* logical) {
    return std::string(static_cast<const char*>(logical), logical_size);
  };
  const FortranAbi::Booleans booleans{bytes_at(logical_true), bytes_at(logical_false)};
  if (!fortran_abi().booleans_by_size.emplace(logical_size, booleans).second) {
    base::fail(MPI_ERR_ABI, "the values of a {}-byte LOGICAL have been set already", logical_size);
  }
}

int query_cuda_support() {
  return mpi::Process::supports_cuda() ? 1 : 0;
}

bool gpu_query_support(int gpu_type) {
  if (gpu_type < MPIX_GPU_SUPPORT_CUDA || gpu_type > MPIX_GPU_SUPPORT_HIP) {
    base::fail(MPI_ERR_ARG, "{} is not one of the MPIX_GPU_SUPPORT_ kinds", gpu_type);
  }
  return gpu_type == MPIX_GPU_SUPPORT_CUDA && mpi::Process::supports_cuda();
}

}  // namespace weft::api
