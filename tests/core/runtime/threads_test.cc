#include <sched.h>

#include <latch>

#include "tenon/runtime/thread_pool.h"
#include "tenon/support/processors.h"
#include "tests/core/runtime/sandbox.h"

namespace tenon::test {
namespace {

using runtime::ThreadPool;
using Tasks = std::function<void(int64_t begin, int64_t end, int32_t worker)>;

void parallel_for(const ThreadPool& pool, int64_t count, Tasks tasks) {
  const TenonTasks call = [](void* closure, int64_t begin, int64_t end, int32_t worker) {
    (*static_cast<Tasks*>(closure))(begin, end, worker);
  };
  pool.table().parallel_for(pool.table().self, count, call, &tasks);
}

void expect_each_task_once(const ThreadPool& pool, int64_t count) {
  std::vector<int> runs(count);
  std::vector<std::atomic<int>> calls(pool.table().threads);
  parallel_for(pool, count, [&](int64_t begin, int64_t end, int32_t worker) {
    EXPECT_EQ(calls.at(worker)++, 0);
    for (int64_t task = begin; task < end; ++task) ++runs.at(task);
    --calls.at(worker);
  });
  EXPECT_EQ(runs, std::vector<int>(count, 1));
}

TEST(Pool, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 7}) {
    const ThreadPool pool(threads);
    for (int round = 0; round < 3000; ++round) {
      expect_each_task_once(pool, round % 100 == 0 ? round : round % 20);
      if (round % 7 == 0) pool.table().park(pool.table().self);
    }
  }
}

TEST(Pool, TakesMoreTasksThanFitIn32Bits) {
  const int64_t count = int64_t{5} << 31;
  std::atomic<int64_t> total;
  std::atomic<int> last_chunks;
  parallel_for(ThreadPool(2), count, [&](int64_t begin, int64_t end, int32_t) {
    total += end - begin;
    if (end == count) ++last_chunks;
  });
  EXPECT_EQ(total, count);
  EXPECT_EQ(last_chunks, 1);
}

TEST(Pool, OneTaskStaysWithTheCaller) {
  const auto caller = std::this_thread::get_id();
  parallel_for(ThreadPool(4), 1, [&](int64_t, int64_t, int32_t worker) {
    EXPECT_EQ(worker, 0);
    EXPECT_EQ(std::this_thread::get_id(), caller);
  });
}

TEST(Pool, EachWorkerWakesAndStartsOnItsOwnShare) {
  const ThreadPool pool(3);
  for (int round = 0; round < 10; ++round) {
    pool.table().park(pool.table().self);
    std::latch all_started(3);
    std::vector<int64_t> starts(3, -1);
    parallel_for(pool, 300, [&](int64_t begin, int64_t, int32_t worker) {
      if (starts[worker] != -1) return;
      starts[worker] = begin;
      all_started.arrive_and_wait();
    });
    // In later rounds, a worker that is still stealing for the last loop may carry on in this one.
    EXPECT_EQ(starts[0], 0);
    if (round == 0) {
      EXPECT_THAT(starts, testing::ElementsAre(0, 100, 200));
    }
  }
}

TEST(Pool, AStalledWorkerHoldsUpOnlyItsChunk) {
  for (const int32_t stalled : {0, 1}) {
    std::latch has_stalled(1);
    std::latch unfinished(160);
    int64_t held = 0;
    parallel_for(ThreadPool(2), 160, [&](int64_t begin, int64_t end, int32_t worker) {
      if (worker != stalled) has_stalled.wait();
      unfinished.count_down(end - begin);
      if (worker != stalled) return;
      held += end - begin;
      has_stalled.count_down();
      unfinished.wait();
    });
    EXPECT_EQ(held, 10);
  }
}

TEST(Pool, ServesSeveralCallersAtOnce) {
  const ThreadPool pool(3);
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 3; ++caller) {
    callers.emplace_back([&] {
      for (int round = 0; round < 1000; ++round) expect_each_task_once(pool, 50);
    });
  }
}

using Processors = Sandbox;

TEST_F(Processors, AreWithinTheAffinity) {
  const std::jthread pinned([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(platform::usable_processors(), 1);
  });
}

TEST_F(Processors, AreWithinTheTightestQuota) {
  const auto quota = [&](const char* membership) {
    return platform::cgroup_processors(write("cgroup", membership), root() + "/fs");
  };
  write("fs/a/b/cpu.max", "max 100000\n");
  EXPECT_EQ(quota("0::/a/b\n"), std::nullopt);
  write("fs/a/cpu.max", "250000 100000\n");
  write("fs/cpu.max", "800000 100000\n");
  EXPECT_EQ(quota("0::/a/b\n"), 3);
  EXPECT_EQ(quota("0::/\n"), 8);

  write("fs/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("fs/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(quota("3:cpuset:/\n2:cpu,cpuacct:/docker/x\n"), std::nullopt);
  write("fs/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(quota("3:cpuset:/\n2:cpu,cpuacct:/docker/x\n"), 1);
}

}  // namespace
}  // namespace tenon::test
