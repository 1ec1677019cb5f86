// A set of environment variables that can be changed and handed to a program.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace weft::launcher {

using Environment = std::map<std::string, std::string, std::less<>>;

// From a null-ended list of "NAME=value", such as `environ`.
Environment environment_from(const char* const* entries);
std::vector<std::string> entries_of(const Environment& environment);

// Empty if the variable is not set.
std::string value_in(const Environment& environment, std::string_view name);

void overlay(Environment& environment, const Environment& changes);

}  // namespace weft::launcher
