#include "base/machine.h"

#include "scratch.h"

namespace fastread {
namespace {

using Cgroup = WithScratch;

TEST_F(Cgroup, TheTightestQuotaOfAGroupAndItsParentsIsRoundedUp) {
  write("proc/self/cgroup", "0::/pod/job\n");
  write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_cpus(folder), std::nullopt);
  write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(cgroup_cpus(folder), 8);
  write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(cgroup_cpus(folder), 3);
}

TEST_F(Cgroup, AVersionOneQuotaIsFoundWhereAContainerMountsIt) {
  write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cgroup_cpus(folder), std::nullopt);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cgroup_cpus(folder), 1);
}

}  // namespace
}  // namespace fastread
