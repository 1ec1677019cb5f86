#include "boot/process_environment.hpp"

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/immovable.hpp"
#include "support/catch.hpp"
#include "support/digit_grouping.hpp"

namespace weft::boot {
namespace {

namespace fs = std::filesystem;

// A folder that stands for "/".
class Root : base::Immovable {
 public:
  Root() { REQUIRE(mkdtemp(path_.data()) != nullptr); }
  ~Root() { fs::remove_all(path_); }

  void write(const std::string& name, const std::string& text) const {
    const fs::path file = path_ + name;
    fs::create_directories(file.parent_path());
    std::ofstream{file} << text;
  }

  std::optional<int> quota() const { return processor_quota(path_); }

 private:
  std::string path_ = fs::temp_directory_path() / "weft-XXXXXX";
};

TEST_CASE("the tightest quota of a control group and its ancestors counts") {
  const Root root;
  CHECK(!root.quota());
  root.write("/proc/self/cgroup", "0::/jobs/mine\n");
  root.write("/sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
  CHECK(!root.quota());
  root.write("/sys/fs/cgroup/cpu.max", "800000 100000\n");
  CHECK(root.quota() == 8);
  root.write("/sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  CHECK(root.quota() == 2);
  root.write("/sys/fs/cgroup/jobs/mine/cpu.max", "10000 100000\n");
  CHECK(root.quota() == 1);
}

TEST_CASE("a quota is also found in version 1 of control groups") {
  const Root root;
  root.write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/mine\n0::/\n");
  root.write("/sys/fs/cgroup/cpu/mine/cpu.cfs_period_us", "100000\n");
  root.write("/sys/fs/cgroup/cpu/mine/cpu.cfs_quota_us", "-1\n");
  CHECK(!root.quota());
  root.write("/sys/fs/cgroup/cpu/mine/cpu.cfs_quota_us", "300000\n");
  CHECK(root.quota() == 3);
}

TEST_CASE("a quota is read alike in any locale") {
  const test::DigitGrouping french{' '};
  const Root root;
  root.write("/sys/fs/cgroup/cpu.max", "800000 100000\n");
  CHECK(root.quota() == 8);
}

TEST_CASE("CPUs that several masks share count once") {
  ProcessorSet set;
  set.add(std::array{std::byte{0b0011}});
  set.add(std::array{std::byte{0b0110}, std::byte{0b0001}});
  set.add(std::array{std::byte{0b0001}});
  CHECK(set.count() == 4);
}

}  // namespace
}  // namespace weft::boot
