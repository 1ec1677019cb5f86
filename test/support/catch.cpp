#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include <cstdlib>
#include <map>
#include <string>
#include <vector>

namespace weft::test {
namespace {

std::string driver_under_test() {
  const char* const driver = std::getenv("TEST_GPU");
  return driver == nullptr ? "" : driver;
}

std::map<std::string, bool (*)()>& conditions_by_tag() {
  static std::map<std::string, bool (*)()> conditions{
      {"[gpu]", [] { return !driver_under_test().empty(); }},
      {"[fake_driver]", [] { return driver_under_test() == "fake"; }}};
  return conditions;
}

}  // namespace

bool select_only_if(const char* tag, bool (*condition)()) noexcept {
  return conditions_by_tag().emplace(tag, condition).second;
}

int run_test_cases(int argc, char** argv) {
  Catch::Session session;
  if (session.applyCommandLine(argc, argv) != 0) {
    return 1;
  }
  // Catch2 2 selects hidden cases too as soon as there is any filter.
  std::vector<std::string>& filters = session.configData().testsOrTags;
  if (filters.empty()) {
    filters.emplace_back("~[.]");
  }
  for (const auto& [tag, condition] : conditions_by_tag()) {
    if (!condition()) {
      filters.push_back("~" + tag);
    }
  }
  return session.run() == 0 ? 0 : 1;
}

}  // namespace weft::test
