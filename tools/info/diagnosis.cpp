// The document of `weft-info --doctor`: the findings about the nodes and about the pairs.
#include <algorithm>
#include <array>
#include <map>

#include "tools/info/build_facts.hpp"
#include "tools/info/document.hpp"

namespace weft::info {

NLOHMANN_JSON_SERIALIZE_ENUM(Status, {{Status::ok, "ok"},
                                      {Status::problem, "problem"},
                                      {Status::unchecked, "could not check"}})

namespace {

Json finding_json(std::string_view check, const Finding& finding) {
  Json row{{"check", check}, {"status", finding.status}, {"detail", finding.detail}};
  if (finding.status == Status::problem) {
    row["effect"] = finding.effect;
    row["remedy"] = finding.remedy;
  }
  return row;
}

Measurement measurement_in(const Json& row) {
  return {.first = row["ranks"][0].get<int>(),
          .second = row["ranks"][1].get<int>(),
          .kind = row["kind"].get<std::string>(),
          .microseconds = row["microseconds"].get<double>(),
          .gigabytes_per_second = row["gigabytes_per_second"].get<double>(),
          .slow_path = row["slow_path"].get<std::string>(),
          .remedy = row["remedy"].get<std::string>(),
          .noise = row["noise"].get<std::string>()};
}

// Hosts that say the same share a finding, and the findings of one check stay together.
std::vector<Json> merged_findings(const std::vector<Json>& parts) {
  std::vector<Json> findings;
  std::map<std::string, std::size_t> positions;
  std::map<std::string, std::size_t> order_of_checks;
  for (const Json& part : parts) {
    for (const Json& finding : part["findings"]) {
      const auto [position, is_new] = positions.try_emplace(json_text(finding), findings.size());
      if (is_new) {
        findings.push_back(finding);
        order_of_checks.try_emplace(finding["check"].get<std::string>(), findings.size());
      }
      findings[position->second]["hosts"].push_back(part["host"]);
    }
  }
  std::ranges::stable_sort(findings, {}, [&](const Json& finding) {
    return order_of_checks.at(finding["check"].get<std::string>());
  });
  return findings;
}

}  // namespace

Json findings_part(const std::vector<CheckResult>& results) {
  Json rows = Json::array();
  for (const CheckResult& result : results) {
    for (const Finding& finding : result.findings.list()) {
      rows.push_back(finding_json(result.check, finding));
    }
  }
  return rows;
}

Json measurements_part(const std::vector<Measurement>& measurements) {
  Json rows = Json::array();
  for (const Measurement& pair : measurements) {
    rows.push_back({{"ranks", std::array{pair.first, pair.second}},
                    {"kind", pair.kind},
                    {"microseconds", pair.microseconds},
                    {"gigabytes_per_second", pair.gigabytes_per_second},
                    {"slow_path", pair.slow_path},
                    {"remedy", pair.remedy},
                    {"noise", pair.noise}});
  }
  return rows;
}

Json diagnosis_of(const std::vector<Json>& parts) {
  Json findings(merged_findings(parts));
  Json pairs = Json::array();
  std::map<std::string, std::vector<Measurement>> by_kind;
  for (const Json& part : parts) {
    for (const Json& row : part["pairs"]) {
      pairs.push_back(row);
      by_kind[row["kind"].get<std::string>()].push_back(measurement_in(row));
    }
  }
  for (const auto& [kind, measurements] : by_kind) {
    const Findings verdict = check_pairs(measurements);
    for (Finding finding : verdict.list()) {
      finding.detail = kind + ": " + finding.detail;
      findings.push_back(finding_json("pairs", finding));
      findings.back()["hosts"] = Json::array();
    }
  }
  return {{"version", build::version}, {"findings", findings}, {"pairs", pairs}};
}

}  // namespace weft::info
