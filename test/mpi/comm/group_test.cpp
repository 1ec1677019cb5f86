// The calls on groups. test/mpi/unit checks their arithmetic on larger ones.
#include <array>

#include "mpi/comm/communicators.hpp"

namespace weft::test {
namespace {

Ranks in_world(MPI_Group group) {
  int count = 0;
  MPI_Group_size(group, &count);
  Ranks own(count);
  std::iota(own.begin(), own.end(), 0);
  Ranks ranks(count);
  MPI_Group_translate_ranks(group, count, own.data(), group_of(MPI_COMM_WORLD), ranks.data());
  return ranks;
}

int rank_in(MPI_Group group) {
  int own = 0;
  MPI_Group_rank(group, &own);
  return own;
}

TEST_CASE("groups are cut and combined") {
  const Group world = group_of(MPI_COMM_WORLD);
  int every_other[1][3] = {{0, size() - 1, 2}};
  Group even;
  Group odd;
  MPI_Group_range_incl(world, 1, every_other, even.out());
  MPI_Group_range_excl(world, 1, every_other, odd.out());
  CHECK(in_world(even) == ranks_of_parity(0));
  CHECK(in_world(odd) == ranks_of_parity(1));
  CHECK(rank_in(even) == (rank() % 2 == 0 ? rank() / 2 : MPI_UNDEFINED));

  Group both;
  Group common;
  Group rest;
  MPI_Group_union(odd, even, both.out());
  MPI_Group_intersection(world, odd, common.out());
  MPI_Group_difference(world, odd, rest.out());
  int likeness = 0;
  MPI_Group_compare(both, world, &likeness);
  CHECK(likeness == (size() > 1 ? MPI_SIMILAR : MPI_IDENT));
  CHECK(in_world(common) == ranks_of_parity(1));
  CHECK(in_world(rest) == ranks_of_parity(0));
}

TEST_CASE("an empty result is MPI_GROUP_EMPTY, which may be freed like any other") {
  MPI_Group none = MPI_GROUP_NULL;
  MPI_Group_excl(group_of(MPI_COMM_WORLD), size(), all_ranks().data(), &none);
  CHECK(none == MPI_GROUP_EMPTY);
  MPI_Group_free(&none);
  CHECK(none == MPI_GROUP_NULL);
  CHECK(rank_in(MPI_GROUP_EMPTY) == MPI_UNDEFINED);
}

TEST_CASE("a group outlives its communicator") {
  const Group group = group_of(duplicate());
  CHECK(in_world(group) == all_ranks());
}

TEST_CASE_METHOD(AllErrorsReturn, "bad arguments to group calls are refused") {
  const Group world = group_of(MPI_COMM_WORLD);
  const std::array twice{0, 0};
  const int beyond = size();
  MPI_Group group = MPI_GROUP_NULL;
  int result = 0;
  CHECK(error_class(MPI_Group_size(MPI_GROUP_NULL, &result)) == MPI_ERR_GROUP);
  CHECK(error_class(MPI_Group_free(&group)) == MPI_ERR_GROUP);
  CHECK(error_class(MPI_Group_incl(world, 2, twice.data(), &group)) == MPI_ERR_RANK);
  CHECK(error_class(MPI_Group_excl(world, 1, &beyond, &group)) == MPI_ERR_RANK);
  CHECK(error_class(MPI_Group_incl(world, 1, nullptr, &group)) == MPI_ERR_ARG);
  CHECK(error_class(MPI_Group_incl(world, -1, twice.data(), &group)) == MPI_ERR_ARG);
  CHECK(error_class(MPI_Group_translate_ranks(world, 1, &beyond, world, &result)) == MPI_ERR_RANK);
}

}  // namespace
}  // namespace weft::test
