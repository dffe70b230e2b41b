#include "runtime/core/machine.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

namespace circlet {
namespace {

namespace fs = std::filesystem;

class Machine : public testing::Test {
 protected:
  Machine() { EXPECT_NE(mkdtemp(root_.data()), nullptr); }
  ~Machine() override { fs::remove_all(root_); }

  void write(const std::string& name, const std::string& text) const {
    fs::create_directories((root_ / fs::path(name)).parent_path());
    std::ofstream(root_ / fs::path(name)) << text;
  }

  std::string root_ = testing::TempDir() + "circlet-machine-XXXXXX";
};

TEST_F(Machine, KeepsToTheLimitsOfAParentGroup) {
  write("proc/self/cgroup", "0::/pod/job\n");
  write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/pod/job/memory.max", "max\n");
  EXPECT_EQ(usable_cores(root_), usable_cores(root_ + "/nothing"));
  EXPECT_EQ(usable_memory(root_), usable_memory(root_ + "/nothing"));
  write("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
  write("sys/fs/cgroup/pod/memory.max", "4096\n");
  EXPECT_EQ(usable_cores(root_), 1);
  EXPECT_EQ(usable_memory(root_), 4096);
}

TEST_F(Machine, KeepsToTheLimitsOfAContainerUnderVersion1) {
  write("proc/self/cgroup", "4:memory:/docker/abc\n1:cpu,cpuacct:/docker/abc\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "8192\n");
  EXPECT_EQ(usable_cores(root_), 1);
  EXPECT_EQ(usable_memory(root_), 8192);
}

}  // namespace
}  // namespace circlet
