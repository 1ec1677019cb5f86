#include "launcher/cli/environment.hpp"

#include "base/text.hpp"

namespace weft::launcher {

Environment environment_from(const char* const* entries) {
  Environment environment;
  for (; entries != nullptr && *entries != nullptr; ++entries) {
    const std::string_view entry = *entries;
    if (const std::size_t equals = entry.find('='); equals != std::string_view::npos) {
      environment.emplace(entry.substr(0, equals), entry.substr(equals + 1));
    }
  }
  return environment;
}

std::vector<std::string> entries_of(const Environment& environment) {
  std::vector<std::string> entries;
  entries.reserve(environment.size());
  for (const auto& [name, value] : environment) {
    entries.push_back(base::format("{}={}", name, value));
  }
  return entries;
}

std::string value_in(const Environment& environment, std::string_view name) {
  const auto variable = environment.find(name);
  return variable == environment.end() ? "" : variable->second;
}

void overlay(Environment& environment, const Environment& changes) {
  for (const auto& [name, value] : changes) {
    environment[name] = value;
  }
}

}  // namespace weft::launcher
