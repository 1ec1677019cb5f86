// Reads the small files of /sys and /proc, any of which a container may hide.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::topo {

// Empty if the file cannot be read. Linux may give fewer bytes than the file's size says.
std::optional<std::string> read_file(const std::filesystem::path& file);

// The same, without the space around it.
std::optional<std::string> read_value(const std::filesystem::path& file);

// The word that follows `label` in a file of labelled lines, such as /proc/meminfo.
std::optional<std::string> read_labelled(const std::filesystem::path& file, std::string_view label);

// A folder's entries in order, or nothing if it cannot be listed.
std::optional<std::vector<std::string>> names_in(const std::filesystem::path& folder);

bool is_present(const std::filesystem::path& path);

}  // namespace weft::topo
