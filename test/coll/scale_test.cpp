// What each algorithm sends at 4,096 ranks, against its formula. These cases are hidden, so that
// the sanitizers leave them out: `coll_test [scale]` runs them, and `coll_test [quadratic]` the
// slowest.
#include <algorithm>
#include <bit>
#include <string>
#include <vector>

#include "coll/collectives.hpp"
#include "coll/selection.hpp"
#include "coll/teams.hpp"
#include "datatype/copy/scratch.hpp"
#include "datatype/op/reducer.hpp"
#include "support/catch.hpp"

namespace weft::test {
namespace {

using coll::Collective;

constexpr std::size_t full_scale = 4096;
constexpr std::size_t ranks_per_node = 8;

// The totals of all ranks, for a collective of `args_bytes`.
struct Formula {
  std::string algorithm;
  std::size_t args_bytes;
  std::size_t messages;
  std::size_t bytes;
};

using Formulas = std::vector<Formula>;

std::size_t log_of(std::size_t power_of_two) {
  return std::countr_zero(power_of_two);
}

// n is a power of two, b a word, and v a vector that cuts into a share for each rank.
Formulas flat_formulas(std::size_t n) {
  const std::size_t log = log_of(n);
  const std::size_t b = 4;
  const std::size_t v = 16 * n;
  return {
      {"barrier=dissemination", 0, n * log, 0},
      {"bcast=direct", b, n - 1, (n - 1) * b},
      {"bcast=binomial", b, n - 1, (n - 1) * b},
      {"bcast=double_tree", 32, 2 * (n - 1), (n - 1) * 32},
      {"gather=direct", b, n - 1, (n - 1) * b},
      {"gather=binomial", b, n - 1, n / 2 * log * b},
      {"scatter=direct", b, n - 1, (n - 1) * b},
      {"scatter=binomial", b, n - 1, n / 2 * log * b},
      {"allgather=recursive_doubling", b, n * log, n * (n - 1) * b},
      {"allgather=bruck", b, n * log, n * (n - 1) * b},
      {"reduce=binomial", b, n - 1, (n - 1) * b},
      {"reduce=rabenseifner", v, n * log + n - 1, (n - 1) * v + log * v / 2},
      {"allreduce=recursive_doubling", b, n * log, n * log * b},
      {"allreduce=rabenseifner", v, 2 * n * log, 2 * (n - 1) * v},
      {"allreduce=double_tree", 32, 4 * (n - 1), 2 * (n - 1) * 32},
      {"reduce_scatter_block=allreduce", 16, 2 * n * log, 2 * (n - 1) * v},
      {"scan=doubling", b, n * log - (n - 1), (n * log - (n - 1)) * b},
      {"exscan=doubling", b, (n - 1) * log, (n - 1) * log * b},
  };
}

// Those whose steps or copies, over all ranks, grow with the square of n.
Formulas quadratic_flat_formulas(std::size_t n) {
  const std::size_t log = log_of(n);
  const std::size_t b = 4;
  const std::size_t v = 16 * n;
  const std::size_t pairs = n * (n - 1);
  return {
      {"bcast=pipeline", b, n - 1, (n - 1) * b},
      {"bcast=scatter_allgather", v, n - 1 + pairs - n / 2 * log, (n - 1) * v},
      {"allgather=ring", b, pairs, pairs * b},
      {"alltoall=bruck", b, n * log, n * log * n / 2 * b},
      {"alltoall=pairwise", b, pairs, pairs * b},
      {"allreduce=ring", v, 2 * pairs, 2 * (n - 1) * v},
      {"reduce_scatter_block=pairwise", b, pairs, pairs * b},
      {"reduce_scatter_block=ring", b, pairs, pairs * b},
  };
}

// Those that have all their messages in flight at once, which one process must then hold.
Formulas all_at_once_formulas(std::size_t n) {
  const std::size_t pairs = n * (n - 1);
  return {{"allgather=direct", 4, pairs, pairs * 4}, {"alltoall=direct", 4, pairs, pairs * 4}};
}

// On m nodes of r ranks, with what the table selects on each level for sizes this small.
Formulas hierarchical_formulas(std::size_t n) {
  const std::size_t r = ranks_per_node;
  const std::size_t m = n / r;
  const std::size_t b = 4;
  const std::size_t share = 16;
  const std::size_t v = r * share;
  const std::size_t allreduce_messages = 2 * (n - m) + m * log_of(m);
  return {
      {"barrier=leaders", 0, 2 * n * log_of(r) + m * log_of(m), 0},
      {"bcast=leaders", b, n - 1, (n - 1) * b},
      {"bcast=rails", v, r - 1 + (n - r) * (1 + log_of(r)), (n - 1) * v},
      {"reduce=leaders", b, n - 1, (n - 1) * b},
      {"reduce=rails", v, n * (r - 1) + n - 1, (n * (r - 1) + n - 1) * share},
      {"allreduce=leaders", b, allreduce_messages, allreduce_messages * b},
      {"allreduce=rails", v, n * (r - 1 + log_of(n)), n * (2 * (r - 1) + log_of(m)) * share},
  };
}

Formulas quadratic_hierarchical_formulas(std::size_t n) {
  const std::size_t r = ranks_per_node;
  const std::size_t m = n / r;
  const std::size_t steps = r - 1 + log_of(m);
  return {
      {"allgather=rails", 4, n * log_of(n), n * (n - 1) * 4},
      {"alltoall=rails", 16, n * steps, n * ((r - 1) * m + log_of(m) * n / 2) * 16},
      {"reduce_scatter_block=rails", 4, n * steps, n * steps * m * 4},
  };
}

// A cluster without random faults, whose ranks are placed round-robin on its nodes.
class Simulation {
 public:
  Simulation(std::size_t ranks, std::size_t nodes)
      : cluster_{{.ranks = static_cast<int>(ranks),
                  .faults = NetworkFaults::none(),
                  .node_of = [nodes](int rank) { return static_cast<int>(rank % nodes); }}} {}

  void check(const Formulas& formulas) {
    for (const Formula& formula : formulas) {
      run(collective_in(formula.algorithm), formula.args_bytes, formula.algorithm);
      Traffic total;
      for (int rank = 0; rank < cluster_.size(); ++rank) {
        total.messages += cluster_.traffic_of(rank).messages;
        total.bytes += cluster_.traffic_of(rank).bytes;
      }
      INFO(formula.algorithm << " on " << cluster_.size() << " ranks");
      CHECK(total.messages == formula.messages);
      CHECK(total.bytes == formula.bytes);
    }
  }

  // Of any one rank, with the algorithm that the table selects.
  std::size_t most_connections(Collective collective, std::size_t bytes) {
    run(collective, bytes, "");
    std::size_t most = 0;
    for (int rank = 0; rank < cluster_.size(); ++rank) {
      most = std::max(most, cluster_.traffic_of(rank).peers);
    }
    return most;
  }

 private:
  static Collective collective_in(const std::string& algorithm) {
    int index = 0;
    while (!algorithm.starts_with(base::format("{}=", name_of(static_cast<Collective>(index))))) {
      ++index;
    }
    return static_cast<Collective>(index);
  }

  // Rank 0 is the root. The buffers that a rank does not use are empty.
  coll::Args sized_args(Collective collective, std::size_t bytes, int rank) const {
    const auto among = [&](std::initializer_list<Collective> collectives) {
      return std::ranges::count(collectives, collective) != 0;
    };
    using enum Collective;
    const std::size_t all_blocks = bytes * cluster_.size();
    coll::Args args{.collective = collective, .bytes = bytes};
    if (rank == 0 || !among({bcast, scatter})) {
      args.input.bytes = among({scatter, alltoall, reduce_scatter_block}) ? all_blocks : bytes;
    }
    if (rank == 0 ? !among({bcast, exscan}) : !among({gather, reduce})) {
      args.output.bytes = among({gather, allgather, alltoall}) ? all_blocks : bytes;
    }
    args.reducer = collective >= reduce ? &sum_ : nullptr;
    return args;
  }

  void run(Collective collective, std::size_t bytes, const std::string& algorithm) {
    Teams teams{cluster_, settings_with(algorithm, 0)};
    std::vector<std::byte> input(sized_args(collective, bytes, 0).input.bytes);
    cluster_.run([&](ClusterRank& self) -> base::Task<> {
      coll::Args args = sized_args(collective, bytes, self.rank());
      const auto output = datatype::Scratch::on_host(args.output.bytes);
      args.input.address = input.data();
      args.output = output.buffer();
      co_await coll::run(teams.call(self), args);
    });
  }

  Cluster cluster_;
  datatype::Reducer sum_{*datatype::Operator::predefined(MPI_SUM),
                         *datatype::Type::predefined(MPI_UINT32_T)};
};

TEST_CASE("at 4,096 ranks the messages and bytes of each algorithm match its formula", "[.scale]") {
  Simulation{full_scale, 1}.check(flat_formulas(full_scale));
  Simulation{full_scale, full_scale / ranks_per_node}.check(hierarchical_formulas(full_scale));
}

TEST_CASE("at 256 ranks those of the quadratic algorithms do", "[.scale]") {
  constexpr std::size_t ranks = 256;
  Simulation flat{ranks, 1};
  flat.check(quadratic_flat_formulas(ranks));
  flat.check(all_at_once_formulas(ranks));
  Simulation{ranks, ranks / ranks_per_node}.check(quadratic_hierarchical_formulas(ranks));
}

TEST_CASE("at full scale those of the quadratic algorithms do", "[.quadratic]") {
  const auto check_each = [](const Formulas& formulas, std::size_t ranks, std::size_t nodes) {
    for (const Formula& formula : formulas) {
      DYNAMIC_SECTION(formula.algorithm) {
        Simulation{ranks, nodes}.check({formula});
      }
    }
  };
  check_each(quadratic_flat_formulas(full_scale), full_scale, 1);
  check_each(quadratic_hierarchical_formulas(full_scale), full_scale, full_scale / ranks_per_node);
  check_each(all_at_once_formulas(full_scale / 4), full_scale / 4, 1);
}

void check_connections(std::size_t nodes) {
  Simulation simulation{full_scale, nodes};
  INFO(nodes << " nodes");
  CHECK(simulation.most_connections(Collective::barrier, 0) <= 2 * log_of(full_scale) + 2);
  CHECK(simulation.most_connections(Collective::allreduce, 8) <= log_of(full_scale) + 1);
}

TEST_CASE("a barrier or a small allreduce opens O(log n) connections on a rank", "[.scale]") {
  check_connections(full_scale / ranks_per_node);
}

TEST_CASE("so it does with a node for each rank, and on large unequal nodes", "[.quadratic]") {
  check_connections(full_scale);
  check_connections(37);
}

}  // namespace
}  // namespace weft::test
