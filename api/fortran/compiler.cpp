#include "api/fortran/compiler.hpp"

#include <mpi.h>

#include <array>
#include <mutex>
#include <string>

#include "api/fortran/descriptor.hpp"
#include "api/fortran/handles.hpp"

namespace weft::fortran {
namespace {

void describe_types() {
  MPI_Info info = MPI_INFO_NULL;
  PMPI_Abi_get_fortran_info(&info);
  if (info == MPI_INFO_NULL) {
    PMPI_Info_create(&info);
    for (const char* key : {"mpi_logical_size", "mpi_integer_size", "mpi_real_size"}) {
      PMPI_Info_set(info, key, "4");
    }
    PMPI_Info_set(info, "mpi_double_precision_size", "8");
    for (const std::string type :
         {"logical1", "logical2", "logical4", "logical8", "logical16", "integer1", "integer2",
          "integer4", "integer8", "integer16", "real2", "real4", "real8", "real16", "complex4",
          "complex8", "complex16", "complex32", "double_complex"}) {
      const bool is_half_precision = type == "real2" || type == "complex4";
      const std::string key = "mpi_" + type + "_supported";
      PMPI_Info_set(info, key.c_str(), is_half_precision ? "false" : "true");
    }
    PMPI_Abi_set_fortran_info(info);
  }
  PMPI_Info_free(&info);
}

void describe_logicals() {
  constexpr int largest = 16;
  for (int size = 1; size <= largest; size *= 2) {
    std::array<char, largest> yes{1};
    std::array<char, largest> no{};
    int is_set = 0;
    PMPI_Abi_get_fortran_booleans(size, yes.data(), no.data(), &is_set);
    if (is_set == 0) {
      PMPI_Abi_set_fortran_booleans(size, yes.data(), no.data());
    }
  }
}

}  // namespace

void describe_compiler() {
  static std::mutex lock;
  const std::scoped_lock guard{lock};
  describe_types();
  describe_logicals();
}

#pragma GCC visibility push(default)
extern "C" {

void pmpi_sizeof_f08ts_(const Descriptor* x, int* size, int* ierror) {
  *size = static_cast<int>(x->element_bytes());
  report(ierror, MPI_SUCCESS);
}

// The call itself is what keeps the caller's compiler from moving accesses to the buffer.
void pmpi_f_sync_reg_(void* /*buffer*/) {}

[[gnu::alias("pmpi_sizeof_f08ts_")]] decltype(pmpi_sizeof_f08ts_) mpi_sizeof_f08ts_;
[[gnu::alias("pmpi_f_sync_reg_")]] decltype(pmpi_f_sync_reg_) mpi_f_sync_reg_,
    mpi_f_sync_reg_f08ts_, pmpi_f_sync_reg_f08ts_;

}  // extern "C"
#pragma GCC visibility pop

}  // namespace weft::fortran
