// The other half of the tests of mixed programs, and their device memory.
#include <mpi.h>

#include <cstdint>
#include <optional>
#include <span>

#include "support/memory.hpp"

namespace {

int barriers = 0;
std::optional<weft::test::Memory> memory;

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int MPI_Barrier(MPI_Comm comm) {
  ++barriers;
  return PMPI_Barrier(comm);
}

int barriers_seen_in_c() {
  return barriers;
}

MPI_Fint duplicate_in_c(MPI_Fint comm) {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_Comm_f2c(comm), &copy);
  return MPI_Comm_c2f(copy);
}

void wait_in_c(MPI_Fint* request, MPI_F08_status* status) {
  MPI_Request own_request = MPI_Request_f2c(*request);
  MPI_Status own_status;
  MPI_Wait(&own_request, &own_status);
  *request = MPI_Request_c2f(own_request);
  MPI_Status_c2f08(&own_status, status);
}

std::intptr_t attribute_in_c(int key) {
  MPI_Aint* value = nullptr;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
  return found != 0 ? *value : 0;
}

void set_attribute_in_c(int key, void* address) {
  MPI_Comm_set_attr(MPI_COMM_WORLD, key, address);
}

// It is host memory in a build without CUDA.
void* copy_to_device(const int* values, int count) {
  memory.emplace(weft::test::host_and_device().back(), count * sizeof(int));
  memory->write(std::as_bytes(std::span{values, values + count}));
  return memory->data();
}

void take_from_device(int* values, int count) {
  memory->read_into(std::as_writable_bytes(std::span{values, values + count}));
  memory.reset();
}

}  // extern "C"
#pragma GCC visibility pop
