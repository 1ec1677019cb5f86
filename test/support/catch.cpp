#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

namespace weft::test {

int run_test_cases(int argc, char** argv) {
  return Catch::Session{}.run(argc, argv) == 0 ? 0 : 1;
}

}  // namespace weft::test
