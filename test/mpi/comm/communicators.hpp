// What the tests of communicators, groups and topologies share.
#pragma once

#include <mpi.h>

#include <array>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "support/mpi.hpp"

namespace weft::test {

using Ranks = std::vector<int>;

// A handle that is freed at the end of its scope, unless it is null.
template <class Handle, int (*Free)(Handle*)>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : handle_{std::exchange(other.handle_, {})} {}

  ~Owned() {
    if (handle_ != Handle{} && !is_null(handle_)) {
      Free(&handle_);
    }
  }

  Handle* out() { return &handle_; }
  Handle get() const { return handle_; }
  operator Handle() const { return handle_; }

 private:
  static bool is_null(const void* handle) {
    return handle == MPI_COMM_NULL || handle == MPI_GROUP_NULL || handle == MPI_INFO_NULL;
  }

  Handle handle_{};
};

using Comm = Owned<MPI_Comm, MPI_Comm_free>;
using Group = Owned<MPI_Group, MPI_Group_free>;
using Info = Owned<MPI_Info, MPI_Info_free>;

inline Comm duplicate(MPI_Comm parent = MPI_COMM_WORLD) {
  Comm copy;
  MPI_Comm_dup(parent, copy.out());
  return copy;
}

inline Group group_of(MPI_Comm comm) {
  Group group;
  MPI_Comm_group(comm, group.out());
  return group;
}

inline Group world_group(const Ranks& ranks) {
  Group group;
  MPI_Group_incl(group_of(MPI_COMM_WORLD), static_cast<int>(ranks.size()), ranks.data(),
                 group.out());
  return group;
}

// The ranks of the world for which `wanted` holds.
template <class Predicate>
Ranks world_ranks_if(Predicate wanted) {
  Ranks ranks(size());
  std::iota(ranks.begin(), ranks.end(), 0);
  std::erase_if(ranks, [&](int rank) { return !wanted(rank); });
  return ranks;
}

inline Ranks all_ranks() {
  return world_ranks_if([](int /*rank*/) { return true; });
}

inline Ranks ranks_of_parity(int parity) {
  return world_ranks_if([parity](int rank) { return rank % 2 == parity % 2; });
}

inline Ranks reversed(const Ranks& ranks) {
  return {ranks.rbegin(), ranks.rend()};
}

// Who is really at the other end: the world ranks that a collective on `comm` hears from.
inline Ranks peers_of(MPI_Comm comm) {
  int inter = 0;
  int count = size(comm);
  MPI_Comm_test_inter(comm, &inter);
  if (inter != 0) {
    MPI_Comm_remote_size(comm, &count);
  }
  const int own = rank();
  Ranks peers(count);
  MPI_Allgather(&own, 1, MPI_INT, peers.data(), 1, MPI_INT, comm);
  return peers;
}

inline int compare(MPI_Comm left, MPI_Comm right) {
  int result = 0;
  MPI_Comm_compare(left, right, &result);
  return result;
}

inline std::string value_of(MPI_Info info, const char* key) {
  std::array<char, MPI_MAX_INFO_VAL + 1> value{};
  int length = value.size();
  int found = 0;
  MPI_Info_get_string(info, key, &length, value.data(), &found);
  return found != 0 ? value.data() : "(none)";
}

// Errors that belong to no communicator go to MPI_COMM_SELF's handler.
struct AllErrorsReturn {
  ErrorsReturn world{MPI_COMM_WORLD};
  ErrorsReturn self{MPI_COMM_SELF};
};

inline bool world_shares_memory() {
  Comm node;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, node.out());
  return size(node) == size();
}

}  // namespace weft::test
