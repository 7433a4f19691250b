#include "tenon/ir/memory_plan.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "tenon/ir/memory_sweep.h"

namespace tenon::driver {
namespace {

// Like a network's: mostly short-lived, with a few that skip far ahead.
std::vector<Block> random_blocks(std::mt19937& random, size_t count) {
  std::vector<Block> blocks;
  for (size_t step = 0; step < count; ++step) {
    const size_t lifetime = random() % 8 == 0 ? random() % 30 : random() % 3;
    blocks.push_back(
        {static_cast<int64_t>((random() % 1000) << (random() % 8)), step, step + lifetime});
  }
  return blocks;
}

void expect_sound(const std::vector<Block>& blocks, const MemoryLimits& limits,
                  const MemoryPlan& plan) {
  std::map<size_t, std::vector<size_t>> live_by_step;
  for (size_t i = 0; i < blocks.size(); ++i) {
    const auto [allocation, offset] = plan.positions[i];
    ASSERT_EQ(offset % limits.alignment, 0);
    ASSERT_LE(offset + blocks[i].bytes, plan.allocation_bytes[allocation]);
    ASSERT_LE(plan.allocation_bytes[allocation], limits.largest_allocation);
    for (size_t step = blocks[i].first; step <= blocks[i].last; ++step) {
      for (const size_t j : live_by_step[step]) {
        const MemoryPlan::Position other = plan.positions[j];
        ASSERT_TRUE(other.allocation != allocation ||
                    std::max(offset, other.offset) >=
                        std::min(offset + blocks[i].bytes, other.offset + blocks[j].bytes))
            << "blocks " << i << " and " << j << " overlap";
      }
      live_by_step[step].push_back(i);
    }
  }
}

TEST(MemoryPlan, BlocksThatAreLiveTogetherNeverOverlap) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const std::vector<Block> blocks = random_blocks(random, seed * 2);
    for (const MemoryLimits limits :
         {MemoryLimits{}, MemoryLimits{256, 130'001}, MemoryLimits{48, 200'000}}) {
      expect_sound(blocks, limits, plan_memory(blocks, limits));
    }
  }
}

TEST(MemoryPlan, MemoryThatCannotBeSlicedIsSharedOnlyWhole) {
  std::mt19937 random(1);
  const std::vector<Block> blocks = random_blocks(random, 200);
  const MemoryPlan plan = plan_memory(blocks, {.sliceable = false});
  expect_sound(blocks, {}, plan);
  for (const MemoryPlan::Position position : plan.positions) EXPECT_EQ(position.offset, 0);
  EXPECT_LT(plan.allocation_bytes.size(), 20);
}

TEST(MemoryPlan, ComesWithinATenthOfTheLowerBound) {
  std::mt19937 random(1);
  for (const size_t count : {30, 100, 100, 300, 300, 1000, 20'000}) {
    const std::vector<Block> blocks = random_blocks(random, count);
    const MemoryPlan plan = plan_memory(blocks, {});
    expect_sound(blocks, {}, plan);
    EXPECT_LE(plan.total_bytes(), peak_live_bytes(blocks) * 11 / 10) << count;
  }
}

TEST(MemoryPlan, ResidualBlocksWithLargeTemporariesReachTheLowerBound) {
  constexpr int64_t kUnit = 64;
  std::vector<Block> blocks{
      {13 * kUnit, 0, 1}, {64 * kUnit, 1, 2}, {16 * kUnit, 2, 8}, {64 * kUnit, 7, 8}};
  for (const size_t start : {3, 9, 14}) {
    blocks.insert(blocks.end(), {{16 * kUnit, start, start + 1},
                                 {45 * kUnit, start + 1, start + 2},
                                 {45 * kUnit, start + 2, start + 3},
                                 {16 * kUnit, start + 3, start + 4}});
  }
  for (const size_t start : {8, 13, 18}) blocks.push_back({64 * kUnit, start, start + 5});
  const MemoryPlan plan = plan_memory(blocks, {});
  expect_sound(blocks, {}, plan);
  EXPECT_EQ(plan.total_bytes(), peak_live_bytes(blocks));
}

TEST(MemoryPlan, ASweepIsSoundUnderEveryLimit) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const std::vector<Block> blocks = random_blocks(random, seed * 2);
    for (const MemoryLimits limits :
         {MemoryLimits{}, MemoryLimits{256, 130'001}, MemoryLimits{48, 200'000},
          MemoryLimits{.sliceable = false}}) {
      const MemoryPlan plan = plan_by_sweeping(blocks, limits);
      expect_sound(blocks, limits, plan);
      for (const auto& [allocation, offset] : plan.positions) {
        ASSERT_TRUE(limits.sliceable || offset == 0);
      }
    }
  }
}

// A layout that looked at each pair would take hours.
TEST(MemoryPlan, VeryManyBlocksThatAreLiveTogetherComeNearTheLowerBound) {
  constexpr size_t kCount = 100'000;
  using Last = size_t (*)(size_t);
  // All end together; the last made ends first; the first made does.
  for (const Last last : std::initializer_list<Last>{[](size_t) { return kCount; },
                                                     [](size_t i) { return (2 * kCount) - i; },
                                                     [](size_t i) { return i + (kCount / 4); }}) {
    std::mt19937 random(1);
    std::vector<Block> blocks;
    for (size_t i = 0; i < kCount; ++i) {
      const auto bytes = static_cast<int64_t>(64 * (1 + (random() % 100)));
      blocks.push_back(i % 2 == 0 ? Block{bytes, i, last(i)} : Block{bytes * 8, i, i + 1});
    }
    EXPECT_LE(plan_memory(blocks, {}).total_bytes(), peak_live_bytes(blocks) * 21 / 20);
  }
}

TEST(MemoryPlan, AChainNeedsRoomForTwo) {
  const std::vector<Block> blocks{{640, 0, 1}, {320, 1, 2}, {640, 2, 3}, {64, 3, 4}};
  EXPECT_EQ(peak_live_bytes(blocks), 960);
  EXPECT_EQ(plan_memory(blocks, {}).allocation_bytes, std::vector<int64_t>{960});
  EXPECT_EQ(plan_memory(blocks, {64, 700}).allocation_bytes, (std::vector<int64_t>{640, 320}));
}

}  // namespace
}  // namespace tenon::driver
