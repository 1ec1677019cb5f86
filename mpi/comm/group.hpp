// An ordered set of processes, and the operations that make one from others.
#pragma once

#include <mpi.h>

#include <memory>
#include <span>
#include <vector>

#include "boot/peer_table.hpp"

namespace weft::mpi {

class Session;

// The ranks first, first + stride, and so on, as far as last.
struct RankRange {
  int first;
  int last;
  int stride;
};

// A group never changes, so copies share one list of members. No operation takes longer than
// sorting them, and each throws for a rank that is out of range or repeated.
class Group {
 public:
  // The empty group.
  Group() = default;

  // The members are distinct. This process, `self`, need not be one of them.
  Group(std::vector<boot::Peer> members, boot::Peer self, std::shared_ptr<Session> session = {});

  // The processes of this job, by rank; and this process alone.
  static Group of_job(const boot::PeerTable& peer_table, std::shared_ptr<Session> session = {});
  static Group of_self(const boot::PeerTable& peer_table, std::shared_ptr<Session> session = {});

  std::span<const boot::Peer> members() const;
  int size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // This process's rank, or MPI_UNDEFINED.
  int rank() const { return rank_; }
  bool contains_self() const { return rank_ != MPI_UNDEFINED; }

  // Any process's rank, or MPI_UNDEFINED.
  int rank_of(boot::Peer peer) const;

  // The session that the group derives from; null in the world model.
  const std::shared_ptr<Session>& session() const { return session_; }

  Group include(std::span<const int> ranks) const;
  Group exclude(std::span<const int> ranks) const;
  Group include(std::span<const RankRange> ranges) const;
  Group exclude(std::span<const RankRange> ranges) const;

  // Each keeps this group's order, and a union then appends the other's remaining members.
  Group union_with(const Group& other) const;
  Group intersection_with(const Group& other) const;
  Group without(const Group& other) const;

  // What `other` calls our `ranks`: MPI_UNDEFINED where it lacks one. MPI_PROC_NULL stays itself.
  std::vector<int> translate(std::span<const int> ranks, const Group& other) const;

  // The same for every rank of this group.
  std::vector<int> ranks_in(const Group& other) const;

  // MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL.
  int compare(const Group& other) const;

 private:
  struct Members;

  std::vector<int> expand(std::span<const RankRange> ranges) const;
  std::vector<bool> mark(std::span<const int> ranks) const;
  Group select(const std::vector<bool>& marks, bool wanted) const;
  std::vector<bool> mark_members_of(const Group& other) const;
  void check_rank(int rank) const;

  std::shared_ptr<const Members> members_;
  int size_ = 0;
  int rank_ = MPI_UNDEFINED;
  boot::Peer self_{};
  std::shared_ptr<Session> session_;
};

}  // namespace weft::mpi
