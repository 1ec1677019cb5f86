#include <algorithm>

#include "api/communicators_entries.hpp"

namespace weft::api {

using mpi::Group;

int group_size(const Group& group) {
  return group.size();
}

int group_rank(const Group& group) {
  return group.rank();
}

void group_translate_ranks(const Group& group1, std::span<const int> ranks1, const Group& group2,
                           std::span<int> ranks2) {
  const std::vector<int> translated = group1.translate(ranks1, group2);
  std::copy(translated.begin(), translated.end(), ranks2.begin());
}

int group_compare(const Group& group1, const Group& group2) {
  return group1.compare(group2);
}

MPI_Group group_union(const Group& group1, const Group& group2) {
  return new_handle(group1.union_with(group2));
}

MPI_Group group_intersection(const Group& group1, const Group& group2) {
  return new_handle(group1.intersection_with(group2));
}

MPI_Group group_difference(const Group& group1, const Group& group2) {
  return new_handle(group1.without(group2));
}

MPI_Group group_incl(const Group& group, std::span<const int> ranks) {
  return new_handle(group.include(ranks));
}

MPI_Group group_excl(const Group& group, std::span<const int> ranks) {
  return new_handle(group.exclude(ranks));
}

MPI_Group group_range_incl(const Group& group, std::span<const mpi::RankRange> ranges) {
  return new_handle(group.include(ranges));
}

MPI_Group group_range_excl(const Group& group, std::span<const mpi::RankRange> ranges) {
  return new_handle(group.exclude(ranges));
}

void group_free(MPI_Group& group) {
  free_handle(group);
}

}  // namespace weft::api
