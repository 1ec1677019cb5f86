// The parts of the doctor that work on values alone.
#include <bit>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/slow_path.hpp"
#include "support/catch.hpp"
#include "tools/info/kernel_log.hpp"
#include "tools/info/pairs.hpp"
#include "topo/affinity.hpp"
#include "topo/pci_files.hpp"
#include "topo/servers.hpp"

namespace weft::info {
namespace {

std::vector<Measurement> even_pairs(int ranks) {
  std::vector<Measurement> pairs;
  for (int first = 0; first < ranks; ++first) {
    for (int second = first + 1; second < ranks; ++second) {
      pairs.push_back({first, second, "kind", 2.0 + 0.1 * first, 20.0 - 0.1 * second});
    }
  }
  return pairs;
}

Finding only_finding(const std::vector<Measurement>& pairs) {
  const Findings findings = check_pairs(pairs);
  REQUIRE(findings.list().size() == 1);
  return findings.list().front();
}

bool mentions(const Finding& finding, const std::string& text) {
  return finding.detail.find(text) != std::string::npos;
}

std::string damaged(std::string text, std::mt19937& random) {
  for (unsigned changes = random() % 4; changes != 0; --changes) {
    text[random() % text.size()] = static_cast<char>(random());
  }
  text.resize(random() % 4 == 0 ? random() % text.size() : text.size());
  return text;
}

// One other capability, and then ACS with this control register.
std::string configuration_with_acs(char control) {
  std::string space(0x150, '\0');
  space.replace(0x100, 4, {'\x01', '\x00', '\x81', '\x14'});
  space.replace(0x148, 8, {'\x0d', '\x00', '\x01', '\x00', '\x1f', '\x00', control, '\x00'});
  return space;
}

TEST_CASE("every pair of a small job meets once, in fewer rounds than twice the ranks") {
  for (int ranks = 1; ranks <= most_ranks_for_all_pairs; ++ranks) {
    const std::vector<int> masks = round_masks(ranks);
    std::multiset<std::pair<int, int>> met;
    for (const int mask : masks) {
      for (int rank = 0; rank < ranks; ++rank) {
        if (const int peer = rank ^ mask; rank < peer && peer < ranks) {
          met.insert({rank, peer});
        }
      }
    }
    CHECK(std::ssize(masks) < 2 * ranks);
    CHECK(std::ssize(met) == ranks * (ranks - 1) / 2);
    CHECK(std::set<std::pair<int, int>>(met.begin(), met.end()).size() == met.size());
  }
}

TEST_CASE("a large job takes one more round for each doubling") {
  CHECK(round_masks(65).size() == 64);
  CHECK(round_masks(4096).size() == 69);
  CHECK(round_masks(1'000'000).size() == 77);
  CHECK(round_masks(4096).back() == 2048);
}

TEST_CASE("pairs that differ a little are not slow") {
  const Finding finding = only_finding(even_pairs(8));
  CHECK(finding.status == Status::ok);
  CHECK(mentions(finding, "28 pairs"));
}

TEST_CASE("a pair with little bandwidth or long latency is named, and no other") {
  std::vector<Measurement> pairs = even_pairs(4);
  pairs[1].gigabytes_per_second = 9;
  pairs[4].microseconds = 30;
  const Finding finding = only_finding(pairs);
  CHECK(finding.status == Status::problem);
  CHECK(finding.detail.starts_with(
      "ranks 0-2 (2.00 us, 9.00 GB/s), 1-3 (30.00 us, 19.70 GB/s) are slow"));
  CHECK_FALSE(mentions(finding, "in all of them"));
}

TEST_CASE("a rank that is in every slow pair is named, and a long list is cut") {
  std::vector<Measurement> pairs = even_pairs(32);
  for (Measurement& pair : pairs) {
    pair.gigabytes_per_second /= pair.first == 5 || pair.second == 5 ? 4 : 1;
  }
  const Finding finding = only_finding(pairs);
  CHECK(mentions(finding, "and 15 more"));
  CHECK(mentions(finding, "rank 5 is in all of them"));
}

TEST_CASE("times that cannot be compared accuse nobody") {
  CHECK(only_finding(even_pairs(2)).status == Status::unchecked);
  std::vector<Measurement> pairs = even_pairs(4);
  pairs[0].gigabytes_per_second = 1;
  pairs[3].noise = "cores are shared";
  CHECK(only_finding(pairs).status == Status::unchecked);
  CHECK(mentions(only_finding(pairs), "cores are shared"));
}

TEST_CASE("a NIC is distant only if another would spare the data a CPU or a socket") {
  const topo::Devices devices = test::Server{"pcie"}.devices;
  const auto nearer = [&](int gpu, const std::vector<std::string>& ports) {
    const auto distant_nic = topo::find_distant_nic(devices, devices.gpus[gpu], ports);
    return distant_nic ? distant_nic->nearest->name : "none";
  };
  CHECK(nearer(0, {"mlx5_1:1"}) == "mlx5_0:1");
  CHECK(nearer(4, {"mlx5_0:1"}) == "mlx5_1:1");
  CHECK(nearer(0, {"mlx5_1:1", "mlx5_0:1"}) == "none");
  CHECK(nearer(5, {"mlx5_0:1"}) == "none");
  CHECK(nearer(0, {"unknown:1"}) == "none");
}

TEST_CASE("ACS is found in the list of capabilities, and only redirection counts") {
  CHECK(topo::acs_redirects(configuration_with_acs('\x1d')) == true);
  CHECK(topo::acs_redirects(configuration_with_acs('\x01')) == false);
  CHECK(topo::acs_redirects(std::string(4096, '\0')) == false);
  CHECK_FALSE(topo::acs_redirects(std::string(64, '\0')).has_value());

  std::string circle(4096, '\0');
  circle[0x103] = '\x10';
  CHECK_FALSE(topo::acs_redirects(circle).has_value());
}

TEST_CASE("the driver's errors are found in old and new forms") {
  const std::vector<Xid> expected{{"0000:3b:00", 79}, {"0000:01:00", 13}};
  CHECK(xids_in("4,1,2,-;NVRM: Xid (PCI:0000:3b:00): 79, pid='<unknown>', GPU has fallen off\n"
                "4,2,3,-;NVRM: Xid (PCI:0000:3b:00): none\n"
                "4,3,4,-;NVRM: Xid (0000:01:00): 13, Graphics Exception\n") == expected);
}

TEST_CASE("damaged input gives the parsers an answer or a refusal") {
  std::mt19937 random{GENERATE(1U, 2U)};
  for (int round = 0; round < 2000; ++round) {
    const std::string space = damaged(configuration_with_acs('\x00'), random);
    REQUIRE((space.size() > 0x100 || !topo::acs_redirects(space).has_value()));
    topo::acs_redirects(space);

    for (const Xid& xid : xids_in(damaged("4,1,2,-;NVRM: Xid (PCI:0000:3b:00): 79, a", random))) {
      REQUIRE(xid.device.find_first_not_of("0123456789abcdefABCDEF:.") == std::string::npos);
    }
  }
  for (int round = 0; round < 200; ++round) {
    const std::string list = damaged("far_nic, gpu_full", random);
    const auto known = static_cast<std::size_t>(std::popcount(base::slow_paths_named(list)));
    REQUIRE(known <= 2);
    REQUIRE(known + base::warnings_about_silence(list).size() <= base::split(list, ",").size());
  }
}

}  // namespace
}  // namespace weft::info
