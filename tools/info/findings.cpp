#include "tools/info/findings.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weft::info {

Findings Findings::unchecked(std::string reason) {
  Findings findings;
  findings.add_unchecked(std::move(reason));
  return findings;
}

Findings Findings::problem(std::string detail, std::string_view effect, std::string_view remedy) {
  Findings findings;
  findings.add_problem(std::move(detail), effect, remedy);
  return findings;
}

void Findings::add_problem(std::string detail, std::string_view effect, std::string_view remedy) {
  add({Status::problem, std::move(detail), std::string{effect}, std::string{remedy}});
}

void Findings::add_unchecked(std::string reason) {
  add({.status = Status::unchecked, .detail = std::move(reason)});
}

Findings Findings::or_ok(std::string detail) const {
  Findings findings = *this;
  if (list_.empty()) {
    findings.add({.detail = std::move(detail)});
  }
  return findings;
}

void Findings::add(Finding finding) {
  const auto alike = std::ranges::find_if(list_, [&](const Finding& other) {
    return other.status == finding.status && other.effect == finding.effect &&
           other.remedy == finding.remedy;
  });
  if (alike == list_.end()) {
    list_.push_back(std::move(finding));
  } else if (alike->detail.find(finding.detail) == std::string::npos) {
    alike->detail += "; " + finding.detail;
  }
}

std::string joined(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) {
    text += &word == words.data() ? "" : separator;
    text += word;
  }
  return text;
}

std::string counted(std::size_t count, std::string_view noun) {
  return base::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace weft::info
