// How many threads are worth starting.
#pragma once

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <optional>
#include <string>
#include <thread>

namespace tenon::platform {

// No quota is "max" in version 2, and -1 in version 1.
inline std::optional<int> read_quota(const std::string& group, bool is_version_2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (is_version_2) {
    std::ifstream(group + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::min<int64_t>((quota + period - 1) / period, CPU_SETSIZE);
}

// The tightest CPU quota of a control group and its ancestors, in whole processors. `membership` is
// a file like /proc/self/cgroup, and `mount` a folder like /sys/fs/cgroup.
inline std::optional<int> cgroup_processors(const std::string& membership,
                                            const std::string& mount) {
  std::optional<int> tightest;
  std::ifstream lines(membership);
  std::string hierarchy;
  std::string controllers;
  std::string group;
  while (std::getline(lines, hierarchy, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, group)) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // A container may have its own group mounted as the root, which the walk reaches last.
    for (;; group.resize(group.rfind('/'))) {
      const auto quota = read_quota(mount + "/" + controllers + group, is_version_2);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      if (!group.starts_with('/')) break;
    }
  }
  return tightest;
}

// Those of the process's affinity mask, within its control group's quota. At least 1.
inline int usable_processors() {
  cpu_set_t affinity;
  const int allowed = sched_getaffinity(0, sizeof affinity, &affinity) == 0
                          ? CPU_COUNT(&affinity)
                          : static_cast<int>(std::thread::hardware_concurrency());
  const int quota = cgroup_processors("/proc/self/cgroup", "/sys/fs/cgroup").value_or(allowed);
  return std::max(1, std::min(allowed, quota));
}

}  // namespace tenon::platform
