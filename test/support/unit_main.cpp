#include "support/catch.hpp"

int main(int argc, char** argv) {
  return weft::test::run_test_cases(argc, argv);
}
