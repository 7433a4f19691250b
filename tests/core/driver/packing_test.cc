#include "tenon/ir/packing.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "tenon/ir/packing_sweep.h"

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
                  const Packing& packing) {
  std::map<size_t, std::vector<size_t>> live_by_step;
  for (size_t i = 0; i < blocks.size(); ++i) {
    const auto [allocation, offset] = packing.positions[i];
    ASSERT_EQ(offset % limits.alignment, 0);
    ASSERT_LE(offset + blocks[i].bytes, packing.allocation_bytes[allocation]);
    ASSERT_LE(packing.allocation_bytes[allocation], limits.largest_allocation);
    for (size_t step = blocks[i].first; step <= blocks[i].last; ++step) {
      for (const size_t j : live_by_step[step]) {
        const Packing::Position other = packing.positions[j];
        ASSERT_TRUE(other.allocation != allocation ||
                    std::max(offset, other.offset) >=
                        std::min(offset + blocks[i].bytes, other.offset + blocks[j].bytes))
            << "blocks " << i << " and " << j << " overlap";
      }
      live_by_step[step].push_back(i);
    }
  }
}

TEST(Packing, BlocksThatAreLiveTogetherNeverOverlap) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const std::vector<Block> blocks = random_blocks(random, seed * 2);
    for (const MemoryLimits limits :
         {MemoryLimits{}, MemoryLimits{256, 130'001}, MemoryLimits{48, 200'000}}) {
      expect_sound(blocks, limits, pack(blocks, limits));
    }
  }
}

TEST(Packing, MemoryThatCannotBeSlicedIsSharedOnlyWhole) {
  std::mt19937 random(1);
  const std::vector<Block> blocks = random_blocks(random, 200);
  const Packing packing = pack(blocks, {.sliceable = false});
  expect_sound(blocks, {}, packing);
  for (const Packing::Position position : packing.positions) EXPECT_EQ(position.offset, 0);
  EXPECT_LT(packing.allocation_bytes.size(), 20);
}

TEST(Packing, ComesWithinATenthOfTheLowerBound) {
  std::mt19937 random(1);
  for (const size_t count : {30, 100, 100, 300, 300, 1000, 20'000}) {
    const std::vector<Block> blocks = random_blocks(random, count);
    const Packing packing = pack(blocks, {});
    expect_sound(blocks, {}, packing);
    EXPECT_LE(packing.total_bytes(), peak_live_bytes(blocks) * 11 / 10) << count;
  }
}

TEST(Packing, ResidualBlocksWithLargeTemporariesReachTheLowerBound) {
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
  const Packing packing = pack(blocks, {});
  expect_sound(blocks, {}, packing);
  EXPECT_EQ(packing.total_bytes(), peak_live_bytes(blocks));
}

TEST(Packing, ASweepIsSoundUnderEveryLimit) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const std::vector<Block> blocks = random_blocks(random, seed * 2);
    for (const MemoryLimits limits :
         {MemoryLimits{}, MemoryLimits{256, 130'001}, MemoryLimits{48, 200'000},
          MemoryLimits{.sliceable = false}}) {
      const Packing packing = pack_by_sweeping(blocks, limits);
      expect_sound(blocks, limits, packing);
      for (const auto& [allocation, offset] : packing.positions) {
        ASSERT_TRUE(limits.sliceable || offset == 0);
      }
    }
  }
}

// A layout that looked at each pair would take hours.
TEST(Packing, VeryManyBlocksThatAreLiveTogetherComeNearTheLowerBound) {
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
    EXPECT_LE(pack(blocks, {}).total_bytes(), peak_live_bytes(blocks) * 21 / 20);
  }
}

TEST(Packing, AChainNeedsRoomForTwo) {
  const std::vector<Block> blocks{{640, 0, 1}, {320, 1, 2}, {640, 2, 3}, {64, 3, 4}};
  EXPECT_EQ(peak_live_bytes(blocks), 960);
  EXPECT_EQ(pack(blocks, {}).allocation_bytes, std::vector<int64_t>{960});
  EXPECT_EQ(pack(blocks, {64, 700}).allocation_bytes, (std::vector<int64_t>{640, 320}));
}

}  // namespace
}  // namespace tenon::driver
