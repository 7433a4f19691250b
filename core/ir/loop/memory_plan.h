// Lays blocks out in memory so that those never live together share it.
//
//   offset ^  +-------+ +---+
//          |  |   c   | | e |        Each block is a rectangle: its lifetime by its size. No layout
//          +--+--+----+-+---+--+     is lower than the tallest column of live blocks.
//          |  a  |  |    d     |
//          +-----+--+----------+--> step
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace tenon {

struct Block {
  int64_t bytes = 0;
  // The steps during which it is live, both included.
  size_t first = 0;
  size_t last = 0;
};

struct MemoryLimits {
  int64_t alignment = 64;
  int64_t largest_allocation = std::numeric_limits<int64_t>::max();
  // If not, each block starts its allocation, and only blocks never live together share one.
  bool sliceable = true;
};

struct MemoryPlan {
  struct Position {
    size_t allocation = 0;
    int64_t offset = 0;
  };

  std::vector<Position> positions;  // Of each block.
  std::vector<int64_t> allocation_bytes;

  int64_t total_bytes() const;
};

// No block may exceed the largest allocation.
MemoryPlan plan_memory(std::span<const Block> blocks, const MemoryLimits& limits);

// The most bytes that are live during one step.
int64_t peak_live_bytes(std::span<const Block> blocks);

constexpr int64_t align_up(int64_t bytes, int64_t alignment) {
  return (bytes + alignment - 1) / alignment * alignment;
}

}  // namespace tenon
