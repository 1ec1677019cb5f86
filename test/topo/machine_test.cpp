#include "topo/machine.hpp"

#include <sched.h>

#include "base/error.hpp"
#include "support/catch.hpp"

namespace weft::topo {
namespace {

// As on real servers, the threads of a core are numbered far apart: 0 and 4, 1 and 5.
Machine two_packages() {
  return Machine::synthetic("package:2 [numa] l3:1 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)");
}

TEST_CASE("a process is confined to the parts that hold all its CPUs") {
  const Machine machine = two_packages();
  CHECK(machine.part_holding({3, 7}, Level::core) == 3);
  CHECK(machine.part_holding({3, 7}, Level::package) == 1);
  CHECK(!machine.part_holding({3, 7}, Level::thread));
  CHECK(!machine.part_holding({0, 1}, Level::core));
  CHECK(machine.part_holding({0, 1}, Level::numa_node) == 0);
  CHECK(!machine.part_holding({1, 2}, Level::l3_cache));
  CHECK(machine.part_holding({1, 2}, Level::machine) == 0);
  CHECK(!machine.part_holding({0}, Level::l2_cache));
}

TEST_CASE("dividing CPUs leaves out the parts that have none of them") {
  const Machine machine = two_packages();
  CHECK(machine.divide({0, 3, 4}, Level::core) == std::vector<Processors>{{0, 4}, {3}});
  CHECK(machine.divide({2, 7}, Level::package) == std::vector<Processors>{{2, 7}});
}

TEST_CASE("two kinds of memory on the same cores do not double the cores") {
  const Machine machine = Machine::synthetic("package:2 [numa] [numa] core:2 pu:1");
  CHECK(machine.divide(machine.allowed(), Level::numa_node) ==
        std::vector<Processors>{{0, 1}, {2, 3}});
}

TEST_CASE("the allowed CPUs are those of the affinity mask") {
  cpu_set_t mask;
  REQUIRE(sched_getaffinity(0, sizeof mask, &mask) == 0);
  const Processors allowed = Machine::discover().allowed();
  CHECK(std::ssize(allowed) == CPU_COUNT(&mask));
  for (const unsigned processor : allowed) {
    CHECK(CPU_ISSET(processor, &mask));
  }
}

TEST_CASE("levels are known by hwloc's names, by MPI's and by their synonyms") {
  for (const Level level : levels) {
    CHECK(level_named(name_of(level)) == level);
  }
  CHECK(level_named("hwloc://NUMANode") == Level::numa_node);
  CHECK(level_named("SOCKET") == Level::package);
  CHECK(!level_named("rack"));
}

TEST_CASE("CPUs are written as Linux writes them") {
  CHECK(to_text({0, 1, 2, 5, 7, 8}) == "0-2,5,7-8");
  CHECK(to_text(Processors{}).empty());
}

TEST_CASE("a bad description of a machine is refused") {
  CHECK_THROWS_AS(Machine::synthetic("package:two"), base::Error);
}

}  // namespace
}  // namespace weft::topo
