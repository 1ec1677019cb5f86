#include "launcher/placement.hpp"

#include "launcher/binding.hpp"
#include "launcher/words.hpp"
#include "support/catch.hpp"

namespace weft::launcher {
namespace {

// Processors 0 to 7 are on the first package and 8 to 15 on the second, two to a core.
const topo::Machine& server() {
  static const topo::Machine machine = topo::Machine::imagine("package:2 numa:2 core:2 pu:2");
  return machine;
}

Options parse(const std::string& line) {
  const std::string whole = line + " program";
  const auto words = split(whole, " ");
  return parse_options(std::vector<std::string>{words.begin(), words.end()}, {});
}

// A letter for each rank.
std::string hosts_for(const std::string& line, const Hosts& allocation = {{"z"}}) {
  const Placement placement = place_ranks(parse(line), allocation, server());
  std::string hosts;
  for (const Placement::Rank& rank : placement.ranks) {
    hosts += placement.nodes[rank.node].name;
  }
  return hosts;
}

std::string bindings_for(int ranks, const std::string& line = "") {
  std::string text;
  for (const topo::Processors& processors : bind_ranks(server(), parse(line).policy, ranks)) {
    text += processors.empty() ? "free " : topo::to_text(processors) + " ";
  }
  return std::string{base::trim(text)};
}

TEST_CASE("without -n there is a rank for each slot, or else for each core") {
  CHECK(hosts_for("") == "zzzzzzzz");
  CHECK(hosts_for("--map-by slot:PE=4") == "zz");
  CHECK(hosts_for("--use-hwthread-cpus").size() == 16);
  CHECK(hosts_for("-H a,b") == "ab");
  CHECK(hosts_for("-H a:3,b") == "aaab");
  CHECK(hosts_for("", {{"a", 2}, {"b", 1}}) == "aab");
}

TEST_CASE("ranks fill the slots in order, and any more are shared evenly") {
  CHECK(hosts_for("-n 3 -H a:2,b:2") == "aab");
  CHECK(hosts_for("-n 6 -H a:3,b:1") == "aaaabb");
  CHECK(hosts_for("-n 5 -H a,b") == "aaabb");
  CHECK(hosts_for("-n 4 -H a:1,b") == "abbb");
}

TEST_CASE("mapping by node deals the ranks out in turn") {
  CHECK(hosts_for("-n 5 -H a:3,b:1,c:3 --map-by node") == "abcac");
}

TEST_CASE("a count for each host or part overrides the slots") {
  CHECK(hosts_for("-H a:8,b:8 -N 2") == "aabb");
  CHECK(hosts_for("-n 3 -hosts a,b -ppn 2") == "aab");
  CHECK(hosts_for("-H a,b --map-by ppr:3:node") == "aaabbb");
  CHECK(hosts_for("-H a,b --map-by ppr:2:socket") == "aaaabbbb");
}

TEST_CASE("programs share the hosts until one names its own") {
  CHECK(hosts_for("-H a:2,b:2 -n 1 first : -n 2 second : -n 2 -H c,a") == "aabca");
}

TEST_CASE("all names of this host are one node") {
  const Options options = parse("-H localhost,127.0.0.1," + this_host_name());
  const Placement placement = place_ranks(options, {}, server());
  CHECK(placement.is_all_here());
  CHECK(placement.ranks.at(2).local_rank == 2);
}

TEST_CASE("a job beyond the limit is refused before it takes memory") {
  CHECK_THROWS_AS(hosts_for("-H n[1-9999]:1000000"), base::Error);
  CHECK_THROWS_AS(hosts_for("--map-by ppr:1000000:core"), base::Error);
}

TEST_CASE("by default the cores are divided evenly") {
  CHECK(bindings_for(1) == "0-15");
  CHECK(bindings_for(2) == "0-7 8-15");
  CHECK(bindings_for(3) == "0-3 4-7 10-13");
  CHECK(bindings_for(8) == "0-1 2-3 4-5 6-7 8-9 10-11 12-13 14-15");
}

TEST_CASE("more ranks than cores are bound only on request") {
  CHECK(bindings_for(9) == "free free free free free free free free free");
  CHECK(bindings_for(9, "--bind-to core").ends_with("14-15 0-1"));
}

TEST_CASE("--bind-to sets how much each rank gets") {
  CHECK(bindings_for(2, "--bind-to none") == "free free");
  CHECK(bindings_for(2, "--bind-to hwthread") == "0 1");
  CHECK(bindings_for(2, "--bind-to core") == "0-1 2-3");
  CHECK(bindings_for(2, "--bind-to numa") == "0-3 8-11");
  CHECK(bindings_for(4, "--bind-to socket") == "0-7 0-7 8-15 8-15");
}

TEST_CASE("--map-by sets where each rank goes") {
  CHECK(bindings_for(4, "--map-by socket") == "0-3 8-11 4-7 12-15");
  CHECK(bindings_for(3, "--map-by socket --bind-to core") == "0-1 8-9 2-3");
  CHECK(bindings_for(4, "--map-by ppr:2:socket --bind-to core") == "0-1 2-3 8-9 10-11");
  CHECK(bindings_for(2, "--map-by core") == "0-1 2-3");
  CHECK(bindings_for(2, "--map-by core --bind-to socket") == "0-7 0-7");
  CHECK(bindings_for(2, "--map-by slot") == "0-7 8-15");
  CHECK(bindings_for(2, "--map-by slot:PE=3") == "0-5 6-11");
  CHECK(bindings_for(2, "--map-by ppr:1:socket:pe=3 --bind-to core") == "0-5 8-13");
}

TEST_CASE("a binding that the machine cannot give is refused") {
  CHECK_THROWS_AS(bindings_for(3, "--map-by slot:PE=3"), base::Error);
  CHECK_THROWS_AS(bindings_for(2, "--bind-to l2cache"), base::Error);
}

}  // namespace
}  // namespace weft::launcher
