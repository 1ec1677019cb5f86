#include "tools/info/pairs.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.hpp"

namespace weft::info {
namespace {

// Healthy pairs differ by less, even across sockets or switches.
constexpr double least_share_of_bandwidth = 0.5;
constexpr double most_times_the_latency = 4;

constexpr std::size_t fewest_to_compare = 3;
constexpr std::size_t most_pairs_named = 16;

double median_of(const std::vector<Measurement>& pairs, double Measurement::*figure) {
  std::vector<double> values;
  values.reserve(pairs.size());
  for (const Measurement& pair : pairs) {
    values.push_back(pair.*figure);
  }
  std::ranges::sort(values);
  return values[values.size() / 2];
}

std::string figures_text(double microseconds, double gigabytes_per_second) {
  return base::format("{:.2f} us, {:.2f} GB/s", microseconds, gigabytes_per_second);
}

std::string pairs_text(const std::vector<Measurement>& pairs) {
  std::vector<std::string> names;
  for (const Measurement& pair : pairs) {
    if (names.size() == most_pairs_named) {
      names.push_back(base::format("and {} more", pairs.size() - most_pairs_named));
      break;
    }
    names.push_back(base::format("{}-{} ({})", pair.first, pair.second,
                                 figures_text(pair.microseconds, pair.gigabytes_per_second)));
  }
  return "ranks " + joined(names);
}

// A rank that is in every slow pair is likelier at fault than its partners.
std::string common_rank_text(const std::vector<Measurement>& slow) {
  for (const int rank : {slow.front().first, slow.front().second}) {
    const auto has_it = [rank](const Measurement& pair) {
      return pair.first == rank || pair.second == rank;
    };
    if (slow.size() > 1 && std::ranges::all_of(slow, has_it)) {
      return base::format("; rank {} is in all of them", rank);
    }
  }
  return "";
}

}  // namespace

std::vector<int> round_masks(int ranks) {
  std::vector<int> masks;
  for (int bit = 1; bit < ranks; bit *= 2) {
    const int end = bit < most_ranks_for_all_pairs ? 2 * bit : bit + 1;
    for (int mask = bit; mask < end; ++mask) {
      masks.push_back(mask);
    }
  }
  return masks;
}

Findings check_pairs(const std::vector<Measurement>& pairs) {
  std::map<std::string, std::vector<Measurement>> by_remedy;
  for (const Measurement& pair : pairs) {
    by_remedy[pair.remedy].push_back(pair);
  }
  std::vector<Measurement> plain = std::move(by_remedy[""]);
  by_remedy.erase("");

  Findings findings;
  for (const auto& [remedy, group] : by_remedy) {
    findings.add_problem(pairs_text(group) + " take a slow path" + common_rank_text(group),
                         base::format("Between the first two, {}.", group.front().slow_path),
                         remedy);
  }
  if (plain.empty()) {
    return findings;
  }
  const double latency = median_of(plain, &Measurement::microseconds);
  const double bandwidth = median_of(plain, &Measurement::gigabytes_per_second);
  const std::string summary = base::format("the median of {} is {}", counted(plain.size(), "pair"),
                                           figures_text(latency, bandwidth));
  const auto noisy =
      std::ranges::find_if(plain, [](const Measurement& pair) { return !pair.noise.empty(); });
  if (noisy != plain.end() || plain.size() < fewest_to_compare) {
    findings.add_unchecked(base::format(
        "{}, but {}", summary, noisy != plain.end() ? noisy->noise : "that is too few to compare"));
    return findings;
  }
  std::erase_if(plain, [&](const Measurement& pair) {
    return pair.gigabytes_per_second >= least_share_of_bandwidth * bandwidth &&
           pair.microseconds <= most_times_the_latency * latency;
  });
  if (!plain.empty()) {
    std::ranges::stable_sort(plain, {}, &Measurement::gigabytes_per_second);
    findings.add_problem(base::format("{} are slow, where {}{}", pairs_text(plain), summary,
                                      common_rank_text(plain)),
                         "A job runs at the pace of its slowest pair.",
                         "See these ranks' hosts and bindings in `mpirun weft-info`, and those "
                         "hosts' other findings.");
  }
  return findings.or_ok(summary);
}

}  // namespace weft::info
