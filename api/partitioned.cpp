// Partitioned sends and receives.
#include "mpi/p2p/partitioned.hpp"

#include "api/point_to_point_entries.hpp"

namespace weft::api {
namespace {

datatype::Buffer whole_buffer(const void* address, int partitions, MPI_Count count,
                              const datatype::Type& type) {
  if (partitions < 0) {
    base::fail(MPI_ERR_ARG, "partitions is {}, and must not be negative", partitions);
  }
  MPI_Count total = 0;
  if (count < 0 || __builtin_mul_overflow(count, partitions, &total)) {
    base::fail(MPI_ERR_COUNT, "{} partitions of {} elements are no valid size", partitions, count);
  }
  return to_buffer(address, total, type);
}

// For a call that makes partitions ready.
mpi::PartitionedSend& to_partitioned_send(MPI_Request request) {
  engine().gpu_contexts().order_copies_before_reused_buffers();
  return to_request_of<mpi::PartitionedSend>(request, "MPI_Psend_init");
}

}  // namespace

MPI_Request psend_init(const void* buf, int partitions, MPI_Count count, datatype::Type& datatype,
                       pml::Rank dest, pml::Tag tag, mpi::Communicator& comm,
                       const mpi::Info& /*info*/) {
  mpi::MessageArgs whole{whole_buffer(buf, partitions, count, datatype), dest, tag};
  return persistent_request(
      std::make_unique<mpi::PartitionedSend>(comm, std::move(whole), partitions));
}

MPI_Request precv_init(void* buf, int partitions, MPI_Count count, datatype::Type& datatype,
                       pml::Rank source, pml::Tag tag, mpi::Communicator& comm,
                       const mpi::Info& /*info*/) {
  mpi::MessageArgs whole{whole_buffer(buf, partitions, count, datatype), source, tag};
  return persistent_request(
      std::make_unique<mpi::PartitionedReceive>(comm, std::move(whole), partitions));
}

void pready(int partition, MPI_Request request) {
  to_partitioned_send(request).mark_ready(partition);
}

void pready_range(int partition_low, int partition_high, MPI_Request request) {
  mpi::PartitionedSend& send = to_partitioned_send(request);
  // The largest int is no partition, so marking it throws before the counter can overflow.
  for (int partition = partition_low; partition <= partition_high; ++partition) {
    send.mark_ready(partition);
  }
}

void pready_list(std::span<const int> array_of_partitions, MPI_Request request) {
  mpi::PartitionedSend& send = to_partitioned_send(request);
  for (const int partition : array_of_partitions) {
    send.mark_ready(partition);
  }
}

bool parrived(MPI_Request request, int partition) {
  if (request == MPI_REQUEST_NULL) {
    return true;
  }
  const auto& receive = to_request_of<mpi::PartitionedReceive>(request, "MPI_Precv_init");
  return holds_after_polling([&] { return receive.has_arrived(partition); });
}

}  // namespace weft::api
