#include "base/config/settings.hpp"

#include <array>
#include <random>
#include <string>

#include "base/error.hpp"
#include "support/catch.hpp"

namespace weft::base {
namespace {

Settings settings_with(const std::string& entry) {
  const std::array<const char*, 3> environment{"HOME=/home/user", entry.c_str(), nullptr};
  return Settings::from_environment(environment.data());
}

TEST_CASE("sizes and switches are read as people type them") {
  CHECK(settings_with("WEFT_EAGER_LIMIT=512").eager_limit == 512);
  CHECK(settings_with("WEFT_EAGER_LIMIT=8k").eager_limit == 8192);
  CHECK(settings_with("WEFT_EAGER_LIMIT= 2 MiB\r").eager_limit == 2097152);
  CHECK(settings_with("WEFT_EAGER_LIMIT=3GB").eager_limit == 3221225472);
  CHECK_FALSE(settings_with("WEFT_GPU=Off").gpu);
  CHECK(settings_with("WEFT_BTL=UCX").btl == "ucx");
  CHECK(settings_with("WEFT_BTL=").btl == "auto");
}

TEST_CASE("seconds may have a fraction, and must be a time that can pass") {
  CHECK(settings_with("WEFT_HANG_TIMEOUT= 0.25").hang_timeout == 0.25);
  for (const std::string time : {"-1", "5s", "nan", "inf", "1e10", "1,5"}) {
    CHECK_THROWS_AS(settings_with("WEFT_HANG_TIMEOUT=" + time), Error);
  }
}

TEST_CASE("a bad value is refused with what would be right") {
  CHECK_THROWS_WITH(settings_with("WEFT_BTL=tcp"),
                    "WEFT_BTL is \"tcp\", but must be one of auto|ucx");
  CHECK_THROWS_WITH(settings_with("WEFT_GPU=2\n2"), "WEFT_GPU is \"2\\n2\", but must be 1 or 0");
  CHECK_THROWS_AS(settings_with("WEFT_BTL=auto|ucx"), Error);
  for (const std::string size : {"-1", "1.5M", "K", "4Q", "99999999999T", "4KK"}) {
    CHECK_THROWS_AS(settings_with("WEFT_EAGER_LIMIT=" + size), Error);
  }
}

TEST_CASE("a misspelt name is passed over, with a warning that gives the nearest setting") {
  const std::array<const char*, 5> environment{"WEFT_EAGR_LIMT=1", "WEFT_NOTHING_LIKE_IT=1",
                                               "WEFT_UCX_LIB=x", "WEFT_GPU=0"};
  const Settings settings = Settings::from_environment(environment.data());
  CHECK(settings.eager_limit == Settings::defaults().eager_limit);
  CHECK_FALSE(settings.gpu);
  CHECK(warnings_about(environment.data()) ==
        std::vector<std::string>{
            "WEFT_EAGR_LIMT is not a setting; did you mean WEFT_EAGER_LIMIT?",
            "WEFT_NOTHING_LIKE_IT is not a setting; unset it, or see docs/settings.md",
            "WEFT_UCX_LIB is not a setting; unset it, or see docs/settings.md"});
}

TEST_CASE("the variables of a module file are passed over silently") {
  const std::array<const char*, 6> environment{"WEFT_ROOT=/opt/weft", "WEFT_HOME=/opt/weft",
                                               "WEFT_VERSION=0.1", "WEFT_INSTALL_DIR=/opt/weft",
                                               "WEFT_LIBDIR=/opt/weft/lib"};
  CHECK_NOTHROW(Settings::from_environment(environment.data()));
  CHECK(warnings_about(environment.data()).empty());
}

TEST_CASE("any value is either taken or refused in one line that names the setting") {
  std::mt19937 random{1};
  const std::string alphabet =
      "0123456789kKmMgGiIbB -+.|{}%\n\t\xff"
      "autox";
  for (int round = 0; round < 5000; ++round) {
    const Setting& setting = settings_table()[random() % settings_table().size()];
    std::string value(random() % 24, ' ');
    for (char& letter : value) {
      letter = alphabet[random() % alphabet.size()];
    }
    try {
      Settings::defaults().set(setting.name, value);
    } catch (const Error& error) {
      const std::string message = error.what();
      REQUIRE(message.starts_with(setting.name));
      REQUIRE(message.find('\n') == std::string::npos);
    }
  }
}

}  // namespace
}  // namespace weft::base
