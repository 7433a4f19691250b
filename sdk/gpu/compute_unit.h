// The device that the tilings' estimates assume: a recent one of NVIDIA's. Only the order that they
// give tilings matters, and tuning measures where that errs.
#pragma once

#include <algorithm>
#include <vector>

#include "tenon/sdk/gpu/product_tiling.h"

namespace tenon::sdk::gpu {

namespace compute_unit {

// Threads that run each instruction together.
inline constexpr int64_t kWarpThreads = 32;
// Of 64 Ki registers, the share of one thread in each warp.
inline constexpr double kRegisters = 2048;
inline constexpr double kInstructionsPerCycle = 4;
// Words of 32 bits a cycle: from shared memory, from the cache that all units share, and to and
// from memory.
inline constexpr double kSharedWordsPerCycle = 32;
inline constexpr double kCachedWordsPerCycle = 8;
inline constexpr double kStoredWordsPerCycle = 4;
// Cycles until a fetch arrives, for a workgroup to start and end, and for one more launch.
inline constexpr double kFetchCycles = 600;
inline constexpr double kWorkgroupCycles = 1000;
inline constexpr double kLaunchCycles = 3000;

}  // namespace compute_unit

inline double real(int64_t count) { return static_cast<double>(count); }

// What one workgroup holds while it runs.
struct Footprint {
  int64_t threads = 1;
  double thread_registers = 1;
  int64_t shared_bytes = 1;
};

// How many of a launch's workgroups a compute unit runs at once.
double resident_workgroups(const Footprint& footprint, int64_t workgroups, const Limits& limits);
// Of activities that overlap, though not perfectly: a little more than the longest.
double overlapped_cycles(std::initializer_list<double> cycles);
// For a second launch to add up so many partial sums.
double combining_cycles(int64_t sums, const Limits& limits);

int64_t tile_count(const GemmShape& shape, int64_t rows, int64_t columns);
// For each number of parts into which it may pay to split a depth of `steps`, those of one part.
// Each step takes a thread so many `iterations` of its loops.
std::vector<int64_t> steps_of_splits(const GemmShape& shape, int64_t tiles, int64_t steps,
                                     int64_t iterations, const Limits& limits);

// Those that cost the same keep their order.
template <typename Tiling, typename Cost>
std::vector<Tiling> cheapest_first(const std::vector<Tiling>& tilings, const Cost& cost) {
  std::vector<std::pair<double, size_t>> order;
  for (const Tiling& tiling : tilings) order.emplace_back(cost(tiling), order.size());
  std::ranges::sort(order);
  std::vector<Tiling> sorted;
  sorted.reserve(order.size());
  for (const auto& [cycles, position] : order) sorted.push_back(tilings[position]);
  return sorted;
}

}  // namespace tenon::sdk::gpu
