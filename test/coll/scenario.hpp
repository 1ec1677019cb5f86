// A seeded collective call, with each rank's buffers and what a serial reference says they become.
// The tests of the algorithms and those of the MPI functions both run these.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "support/memory.hpp"

namespace weft::test {

enum class Kind {
  bcast,
  gather,
  gatherv,
  scatter,
  scatterv,
  allgather,
  allgatherv,
  alltoall,
  alltoallv,
  alltoallw,
  reduce,
  allreduce,
  reduce_scatter_block,
  reduce_scatter,
  scan,
  exscan,
};

std::string_view name_of(Kind kind);
std::vector<Kind> all_kinds();
std::vector<Kind> inter_kinds();

// Reductions add the first two. The third, of three 32-bit words, has an operator that does not
// commute.
enum class Element { byte, word, triple };

std::size_t bytes_of(Element element);

// That operator, for elements that lie end to end or with a gap of their own size after each.
MPI_User_function* compose_triples(bool spaced);

enum class Memories { host, device, mixed };

// All three where there is a GPU.
std::vector<Memories> all_memories();

struct Scenario {
  // Draws the rest from `random`. Blocks are of about `bytes`. With `first_group`, that many ranks
  // form one side of an intercommunicator and the others the second.
  static Scenario draw(std::mt19937_64& random, Kind kind, int ranks, std::size_t bytes,
                       Memories memories, int first_group = 0);

  bool reduces() const { return kind >= Kind::reduce; }

  Kind kind;
  int ranks;
  int first_group;
  Memories memories;
  Element element;
  int count;
  int root;  // Among all the ranks.
  bool in_place;
  std::uint64_t seed;
};

std::ostream& operator<<(std::ostream& stream, const Scenario& scenario);

// One buffer argument. It has a block for each peer, or a single one, or none.
struct Region {
  int count() const { return counts.empty() ? 0 : counts.front(); }
  int total_count() const;

  bool in_place = false;  // Pass MPI_IN_PLACE instead.
  bool spaced = false;    // Its datatype's extent is twice its size.
  std::size_t extent = 0;
  std::vector<int> counts;
  std::vector<int> displacements;
  Memory memory{MemoryKind::host, 0};

  std::vector<std::byte> before;
  std::vector<std::byte> after;  // As far as the standard defines it.
};

// One rank's arguments.
struct Role {
  Role(const Scenario& source, int rank);

  // Puts the buffers back as they were before the call.
  void reset();

  // Empty if both buffers are as the call should leave them.
  std::string mismatch() const;

  Scenario scenario;
  int root;
  Region send;  // A bcast's root has its data here, and the other ranks in `receive`.
  Region receive;
  std::vector<int> block_counts;  // Of a reduce_scatter, for each rank of the local group.
};

}  // namespace weft::test
