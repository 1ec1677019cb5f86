// Finds a program as a shell would, and starts it with its arguments and variables.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/descriptor.hpp"

namespace weft::base {

// The first executable file of that name in the folders of `path`, as an absolute path.
// Relative folders start from `directory`.
std::optional<std::string> find_on_path(const std::string& name, std::string_view path,
                                        const std::string& directory = "");

// Looks on `path` for a bare name, then in `directory`, and then in the current one. Throws if the
// program or the directory is missing.
std::string find_program(const std::string& name, std::string_view path,
                         const std::string& directory);

// The command starts with a path. The child has no input, and has `passed` as descriptor `number`.
pid_t start_program(const std::vector<std::string>& command,
                    const std::vector<std::string>& variables, const Descriptor& passed,
                    int number);

// The null-ended list that exec takes. It points into `words`.
std::vector<char*> pointers_to(const std::vector<std::string>& words);

// A variable's last value in a null-ended list such as `environ`; empty if it has none.
std::string_view variable_in(const char* const* environment, std::string_view name);

// The entries of a null-ended list such as `environ`.
std::vector<std::string> variables_of(const char* const* environment);

}  // namespace weft::base
