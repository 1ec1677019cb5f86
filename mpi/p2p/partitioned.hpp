// Partitioned communication: a persistent message whose parts leave as each becomes ready.
//
// The two requests pair up when they are made: the sender announces how its buffer is cut, and the
// tags of its partitions. Each partition is then an ordinary message, into its slice of the
// receiver's buffer, however the receiver has cut that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "base/async/task.hpp"
#include "mpi/p2p/point_to_point.hpp"

namespace weft::mpi {

struct Partitioning {
  std::uint64_t first_number = 0;  // Of the partitions' consecutive tags.
  std::size_t partitions = 0;
  std::size_t bytes_each = 0;
};

class PartitionedSend final : public Request {
 public:
  PartitionedSend(Communicator& communicator, MessageArgs whole, int partitions);

  // Throws unless the request is active, and the partition exists and has not been marked yet.
  void mark_ready(int partition);

  void cancel() override;
  hang::WaitDescription wait_description() const override;

 private:
  void begin() override;

  MessageArgs whole_;
  Partitioning partitioning_;
  std::deque<pml::Send> sends_;
  std::vector<bool> ready_;
  pml::Request outcome_;
};

class PartitionedReceive final : public Request {
 public:
  PartitionedReceive(Communicator& communicator, MessageArgs whole, int partitions);

  // Looks only at what has arrived. True for every partition of an inactive request.
  bool has_arrived(int partition) const;

  void cancel() override;
  std::optional<pml::Rank> awaited_source() const override;
  bool is_receiving() const override;
  bool awaits_only_a_sender() const override { return awaited_source() && !is_receiving(); }
  hang::WaitDescription wait_description() const override;

 private:
  struct Announcement {
    Partitioning partitioning;
    base::Completion received;
  };

  static base::Task<> receive_partitioning(base::Ref<Communicator> communicator, pml::Rank from,
                                           pml::Tag tag,
                                           std::shared_ptr<Announcement> announcement);
  void begin() override;
  base::Task<> run();

  MessageArgs whole_;
  std::size_t partitions_;
  std::shared_ptr<Announcement> announcement_ = std::make_shared<Announcement>();
  std::deque<pml::Receive> receives_;  // One for each of the sender's partitions, once known.
  pml::Request outcome_;
};

}  // namespace weft::mpi
