// Writes the table of settings into the manual's page, or checks that the page has it.
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>

#include "base/config/settings.hpp"

namespace {

using weft::base::Setting;

constexpr std::string_view heading = "| name | default | meaning |\n|---|---|---|\n";

std::string row_for(const Setting& setting) {
  std::string row = "| `" + std::string{setting.name} + "` | ";
  row += setting.default_value.empty() ? "none" : setting.default_value;
  row += " | ";
  row += setting.description;
  if (!setting.choices.empty()) {
    row += " One of ";
    for (const char letter : setting.choices) {
      row += letter == '|' ? ", " : std::string(1, letter);
    }
    row += '.';
  }
  return row + " |\n";
}

// The old table runs from its heading to an empty line, or to the end.
std::string with_current_table(const std::string& page) {
  const std::size_t start = page.find(heading);
  const std::size_t end = page.find("\n\n", start);
  std::string current = page.substr(0, start + heading.size());
  for (const Setting& setting : weft::base::settings_table()) {
    current += row_for(setting);
  }
  return end == std::string::npos ? current : current + page.substr(end + 1);
}

int report_error(const char* path, const char* problem) {
  std::fprintf(stderr, "%s %s\n", path, problem);
  return EXIT_FAILURE;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view action = argc == 3 ? argv[1] : "";
  if (action != "write" && action != "check") {
    return report_error(argv[0], "takes write or check, and then the page");
  }
  const char* path = argv[2];
  std::string page;
  std::getline(std::ifstream{path}, page, '\0');
  if (page.find(heading) == std::string::npos) {
    return report_error(path, "cannot be read, or has no table of settings");
  }
  const std::string current = with_current_table(page);
  if (current == page) {
    return EXIT_SUCCESS;
  }
  if (action == "check") {
    return report_error(path, "is stale; run: ninja -C build-test settings-page");
  }
  std::ofstream file{path};
  return file << current << std::flush ? EXIT_SUCCESS : report_error(path, "cannot be written");
}
