// Intercommunicators between the even and the odd ranks. It needs two ranks or more.
#include "mpi/comm/communicators.hpp"

namespace weft::test {
namespace {

Ranks own_side() {
  return ranks_of_parity(rank());
}

Ranks other_side() {
  return ranks_of_parity(rank() + 1);
}

Ranks joined(Ranks first, const Ranks& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Each side's last rank leads it, and only the leaders pass a peer communicator.
Comm join_sides() {
  Comm side;
  MPI_Comm_split(MPI_COMM_WORLD, rank() % 2, 0, side.out());
  const bool leads = rank() == own_side().back();
  Comm inter;
  MPI_Intercomm_create(side, size(side) - 1, leads ? MPI_COMM_WORLD : MPI_COMM_NULL,
                       leads ? other_side().back() : -1, 3, inter.out());
  return inter;
}

Comm merge(MPI_Comm inter, bool high) {
  Comm merged;
  MPI_Intercomm_merge(inter, high ? 1 : 0, merged.out());
  return merged;
}

TEST_CASE("an intercommunicator leads to the other side") {
  const Comm inter = join_sides();
  CHECK(peers_of(inter) == other_side());
  CHECK(rank(inter) == rank() / 2);
  CHECK(compare(inter, MPI_COMM_WORLD) == MPI_UNEQUAL);

  Group remote;
  int likeness = 0;
  MPI_Comm_remote_group(inter, remote.out());
  MPI_Group_compare(remote, world_group(other_side()), &likeness);
  CHECK(likeness == MPI_IDENT);

  if (rank() < 2) {
    const int own = rank();
    int other = -1;
    MPI_Sendrecv(&own, 1, MPI_INT, 0, 0, &other, 1, MPI_INT, MPI_ANY_SOURCE, 0, inter,
                 MPI_STATUS_IGNORE);
    CHECK(other == 1 - own);
  }
}

TEST_CASE("the root's bystanders may pass a reduction any type and operator, or none") {
  using Pair = std::pair<MPI_Datatype, MPI_Op>;
  const auto [type, op] = GENERATE(Pair{MPI_PACKED, MPI_SUM}, Pair{MPI_DATATYPE_NULL, MPI_OP_NULL});
  const Comm inter = join_sides();
  const int one = 1;
  int sum = 0;
  if (rank() == 0) {
    MPI_Reduce(nullptr, &sum, 1, MPI_INT, MPI_SUM, MPI_ROOT, inter);
    CHECK(sum == size() / 2);
  } else if (rank() % 2 == 0) {
    CHECK(MPI_Reduce(nullptr, nullptr, 1, type, op, MPI_PROC_NULL, inter) == MPI_SUCCESS);
  } else {
    MPI_Reduce(&one, nullptr, 1, MPI_INT, MPI_SUM, 0, inter);
  }
}

TEST_CASE("two groups are joined with no communicator between them") {
  Comm inter;
  MPI_Intercomm_create_from_groups(world_group(reversed(own_side())), 0,
                                   world_group(reversed(other_side())), 0, "weft.test",
                                   MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, inter.out());
  CHECK(peers_of(inter) == reversed(other_side()));
  CHECK(compare(inter, join_sides()) == (size() > 2 ? MPI_SIMILAR : MPI_CONGRUENT));
}

TEST_CASE("an intercommunicator is duplicated, blocking or not") {
  const Comm inter = join_sides();
  Comm later;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm_idup(inter, later.out(), &request);
  const Comm copy = duplicate(inter);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(peers_of(later) == other_side());
  CHECK(peers_of(copy) == other_side());
  CHECK(compare(copy, inter) == MPI_CONGRUENT);
}

TEST_CASE("a split pairs the colours of the two sides, and drops one that has no partner") {
  const int partner = rank() ^ 1;
  Comm pair;
  MPI_Comm_split(join_sides(), rank() / 2, 0, pair.out());
  if (partner < size()) {
    CHECK(peers_of(pair) == Ranks{partner});
  } else {
    CHECK(pair.get() == MPI_COMM_NULL);
  }
}

TEST_CASE("each side chooses its own part in MPI_Comm_create") {
  Comm ends;
  MPI_Comm_create(join_sides(), world_group({own_side().back()}), ends.out());
  if (rank() == own_side().back()) {
    CHECK(peers_of(ends) == Ranks{other_side().back()});
  } else {
    CHECK(ends.get() == MPI_COMM_NULL);
  }
}

TEST_CASE("a merge puts the high side last, and all agree on a tie") {
  const Comm inter = join_sides();
  const Ranks even_first = joined(ranks_of_parity(0), ranks_of_parity(1));
  const Ranks odd_first = joined(ranks_of_parity(1), ranks_of_parity(0));
  CHECK(peers_of(merge(inter, rank() % 2 == 1)) == even_first);
  CHECK(peers_of(merge(inter, rank() % 2 == 0)) == odd_first);
  CHECK(peers_of(merge(inter, true)) == even_first);
}

TEST_CASE_METHOD(AllErrorsReturn, "calls for intracommunicators refuse an intercommunicator") {
  const Comm inter = join_sides();
  MPI_Comm comm = MPI_COMM_NULL;
  const int one = 1;
  CHECK(error_class(MPI_Cart_create(inter, 1, &one, &one, 0, &comm)) == MPI_ERR_COMM);
  CHECK(error_class(MPI_Comm_create_group(inter, MPI_GROUP_EMPTY, 0, &comm)) == MPI_ERR_COMM);
  CHECK(error_class(MPI_Intercomm_create(inter, 0, MPI_COMM_WORLD, 0, 0, &comm)) == MPI_ERR_COMM);
}

TEST_CASE_METHOD(AllErrorsReturn, "every rank hears of a bad leader or of groups that overlap") {
  MPI_Comm comm = MPI_COMM_NULL;
  CHECK(error_class(MPI_Intercomm_create(MPI_COMM_WORLD, size(), MPI_COMM_WORLD, 0, 0, &comm)) ==
        MPI_ERR_RANK);
  CHECK(error_class(MPI_Intercomm_create(MPI_COMM_WORLD, 0, MPI_COMM_WORLD, 0, 0, &comm)) ==
        MPI_ERR_GROUP);
}

}  // namespace
}  // namespace weft::test
