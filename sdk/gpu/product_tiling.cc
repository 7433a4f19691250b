#include "tenon/sdk/gpu/product_tiling.h"

#include <bit>
#include <cmath>

namespace tenon::sdk::gpu {
namespace {

// Shared memory and registers hold nothing smaller than 32 bits.
int64_t held_size(DType dtype) { return std::max<int64_t>(size_of(dtype), 4); }

int64_t workgroups(const GemmShape& shape, const Tile& tile) {
  return most(element_count(shape.batch)) * parts(most(shape.rows), tile.rows) *
         parts(most(shape.columns), tile.columns);
}

// The elements of the next tiles that a thread holds while they are on their way.
int64_t fetched(const Tile& tile, int64_t depth) {
  return 4 * (parts(tile.rows * depth, 4 * tile.threads()) +
              parts(tile.columns * depth, 4 * tile.threads()));
}

// The model is of a recent NVIDIA compute unit. Only the order that it gives tilings matters, and
// tuning measures where it errs.
namespace unit {

// Threads that run each instruction together.
constexpr int64_t kWarpThreads = 32;
// Of 64 Ki registers, the share of one thread in each warp.
constexpr double kRegisters = 2048;
constexpr double kInstructionsPerCycle = 4;
// Elements a cycle from the cache that all units share, and to and from memory.
constexpr double kCachedElementsPerCycle = 8;
constexpr double kStoredElementsPerCycle = 4;
// Cycles until a fetch arrives, for a workgroup to start and end, and for one more launch.
constexpr double kFetchCycles = 600;
constexpr double kWorkgroupCycles = 1000;
constexpr double kLaunchCycles = 3000;

}  // namespace unit

double real(int64_t count) { return static_cast<double>(count); }

// Beside its sums and what it has fetched: 32 for indices and, for each factor, one for its
// address, one in use and one on its way from shared memory.
double thread_registers(const GemmTiling& tiling) {
  const Tile& tile = tiling.tile;
  return real(32 + (tile.thread_rows * tile.thread_columns) +
              (3 * (tile.thread_rows + tile.thread_columns)) + fetched(tile, tiling.depth));
}

bool fits_registers(const GemmTiling& tiling, DType dtype, const Limits& limits) {
  return thread_registers(tiling) * real(held_size(dtype)) <= 4 * real(limits.max_registers);
}

// For one tile of the depth in each of the `resident` workgroups of a unit.
double step_cycles(const GemmTiling& tiling, double resident) {
  const Tile& tile = tiling.tile;
  const double warps = real(parts(tile.threads(), unit::kWarpThreads));
  const double depth = real(tiling.depth / tile.slices);
  const double sums = real(tile.thread_rows * tile.thread_columns);
  const double factors = real(tile.thread_rows + tile.thread_columns);
  // A fragment does the work of 8 multiplications, and a load brings 4 factors. A fetched element
  // is addressed, loaded and stored. The loop and its barrier take 20 more.
  const double instructions = (depth * ((tile.has_fragments ? sums / 8 : sums) + (factors / 4))) +
                              (3 * real(fetched(tile, tiling.depth))) + 20;

  const double issue = resident * warps * instructions / unit::kInstructionsPerCycle;
  // Shared memory gives a warp 2 factors a cycle, or 8 where its threads pool them in fragments.
  const double shared = resident * warps * depth * factors / (tile.has_fragments ? 8 : 2);
  const double cache =
      resident * real((tile.rows + tile.columns) * tiling.depth) / unit::kCachedElementsPerCycle;
  // One warp alone, waiting on its own results, starts 2 instructions in 3 cycles.
  const double latency = std::max(unit::kFetchCycles, 1.5 * instructions);
  // The four overlap, but not perfectly: this is a little more than the largest.
  return std::cbrt(std::pow(issue, 3) + std::pow(shared, 3) + std::pow(cache, 3) +
                   std::pow(latency, 3));
}

double estimate_cycles(const GemmShape& shape, const GemmTiling& tiling, const Limits& limits) {
  const Tile& tile = tiling.tile;
  const int64_t splits =
      parts(most(shape.tiled_depth(tile.has_fragments)), tiling.depth * tiling.steps);
  const int64_t groups = workgroups(shape, tile) * splits;
  const double per_unit = real(parts(groups, limits.compute_units));
  const double warps = real(parts(tile.threads(), unit::kWarpThreads));
  // A workgroup that needs more registers than there are still runs, by spilling some.
  const double resident =
      std::clamp(std::floor(unit::kRegisters / warps / thread_registers(tiling)), 1.0, per_unit);

  // Storing a sum takes 4 cycles, or 3 where slices pass it through shared memory and store rows.
  const double sums = real(tile.thread_rows * tile.thread_columns);
  const double ends =
      unit::kWorkgroupCycles + (resident * warps * sums * (tile.slices > 1 ? 3 : 4));
  const double cycles =
      per_unit / resident * ((real(tiling.steps) * step_cycles(tiling, resident)) + ends);
  if (splits == 1) return cycles;
  // A second launch adds up the parts.
  return cycles + unit::kLaunchCycles +
         (real(groups * tile.rows * tile.columns) / unit::kStoredElementsPerCycle /
          real(limits.compute_units));
}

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

bool may_use_fragments(const GemmShape& shape, const Limits& limits) {
  // TF32 holds every BF16 exactly.
  return limits.has_fragments && shape.dtype == DType::F32 &&
         (limits.uses_tf32 || is_short_float(shape.factors)) &&
         most(shape.depth) >= Tile::kRunDepth;
}

bool is_covered_by_fragments(const Tile& tile) {
  return tile.thread_rows % 2 == 0 && tile.thread_columns % 4 == 0 &&
         tile.rows % (tile.thread_rows * Tile::kRunRows) == 0 &&
         tile.threads_across() % Tile::kRunColumns == 0;
}

std::vector<Tile> gemm_tiles(const GemmShape& shape, const Limits& limits, bool has_fragments) {
  constexpr int64_t kMostBytesOfSums = 256;
  constexpr int64_t kMostSlices = 16;
  const int64_t most_threads = std::min<int64_t>(limits.max_threads, 512);
  const int64_t least_threads = choose_threads(1, limits);
  std::vector<Tile> tiles;
  for (const auto& [thread_rows, thread_columns] :
       {std::pair(8, 8), {8, 4}, {4, 4}, {2, 4}, {2, 2}, {1, 2}}) {
    if (held_size(shape.dtype) * thread_rows * thread_columns > kMostBytesOfSums) continue;
    for (int64_t rows = 128; rows >= 8; rows /= 2) {
      for (int64_t columns = 128; columns >= 8; columns /= 2) {
        for (int64_t slices = 1; slices <= kMostSlices; slices *= 2) {
          const Tile tile{rows, columns, thread_rows, thread_columns, slices, has_fragments};
          if (tile.threads() >= least_threads && tile.threads() <= most_threads &&
              (!has_fragments || is_covered_by_fragments(tile))) {
            tiles.push_back(tile);
          }
        }
      }
    }
  }
  return tiles;
}

void add_tilings(const GemmShape& shape, const Tile& tile, int64_t depth, const Limits& limits,
                 std::vector<GemmTiling>& tilings) {
  // Beside its sums and what it has fetched, a thread needs registers for factors and addresses.
  // Elements that come one by one have an address each.
  const int64_t most_fetched_bytes = vector_width(shape.depth) > 1 ? 128 : 64;
  constexpr int64_t kMostBytesOfWorkgroup = 96 << 10;
  const int64_t size = held_size(shape.dtype);
  const int64_t held = fetched(tile, depth) + (tile.thread_rows * tile.thread_columns);
  if (fetched(tile, depth) * size > most_fetched_bytes ||
      held * size * tile.threads() > kMostBytesOfWorkgroup ||
      exchange_size(tile, shape.dtype, limits) * size > limits.max_shared_bytes) {
    return;
  }
  const int64_t stage =
      tile.operand_size(tile.rows, depth) + tile.operand_size(tile.columns, depth);
  const int64_t steps = parts(most(shape.tiled_depth(tile.has_fragments)), depth);
  const int64_t fewest =
      parts(steps, std::max<int64_t>(loop_budget(limits) / ((depth / tile.slices) + 2), 1));
  const int64_t result_bytes = most(element_count(shape.batch) * shape.rows * shape.columns * size);
  // A split pays only while some compute units would be idle without it.
  const int64_t worthwhile = std::min({steps, limits.max_buffer_bytes / result_bytes,
                                       4 * limits.compute_units / workgroups(shape, tile)});
  for (int64_t splits = fewest; splits <= std::max(fewest, worthwhile);
       splits += 1 + (splits / 8)) {
    const GemmTiling tiling{tile, depth, parts(steps, splits)};
    const bool is_new = splits == fewest || parts(steps, splits - 1) != tiling.steps;
    if (is_new && stage * tiling.stages() * size <= limits.max_shared_bytes)
      tilings.push_back(tiling);
  }
}

}  // namespace

int64_t exchange_size(const Tile& tile, DType dtype, const Limits& limits) {
  constexpr int64_t kMostBytes = 32 << 10;
  if (tile.slices == 1) return 0;
  const int64_t room = std::min(kMostBytes, limits.max_shared_bytes) / held_size(dtype);
  const int64_t row = tile.thread_columns * tile.threads();
  return row * std::clamp<int64_t>(std::bit_floor<uint64_t>(room / row), 1, tile.thread_rows);
}

std::vector<GemmTiling> gemm_tilings(const GemmShape& shape, const Limits& limits) {
  if (std::min(most(shape.rows), most(shape.columns)) < 4) return {};
  std::vector<GemmTiling> tilings;
  for (const bool has_fragments : {may_use_fragments(shape, limits), false}) {
    for (const Tile& tile : gemm_tiles(shape, limits, has_fragments)) {
      // A thread's share of a step's depth. No step is twice as deep as the product.
      const int64_t least = has_fragments ? Tile::kRunDepth : 4;
      for (int64_t share = least; share <= 32; share *= 2) {
        const int64_t depth = share * tile.slices;
        if (depth > least && depth >= 2 * most(shape.tiled_depth(has_fragments))) break;
        add_tilings(shape, tile, depth, limits, tilings);
      }
    }
    if (!tilings.empty()) break;
  }
  // A tile that spills is still better than none.
  const auto spills = [&](const GemmTiling& each) {
    return !fits_registers(each, shape.dtype, limits);
  };
  if (!std::ranges::all_of(tilings, spills)) std::erase_if(tilings, spills);
  return cheapest_first(
      tilings, [&](const GemmTiling& tiling) { return estimate_cycles(shape, tiling, limits); });
}

std::vector<AttentionTiling> attention_tilings(const AttentionShape& shape, const Limits& limits) {
  constexpr int64_t kMostBytesOfSums = 192;
  // The operands, the result and the fault flag.
  constexpr int64_t kBuffers = 7;
  if (!shape.key_size.is_constant() || !shape.value_size.is_constant() || shape.key_size == 0 ||
      shape.keys.bounds().min == 0 || most(shape.queries) < 8 || limits.max_buffers < kBuffers) {
    return {};
  }
  const int64_t key_size = shape.key_size.constant();
  const int64_t size = held_size(shape.dtype);
  const auto fits = [&](const AttentionTiling& tiling) {
    const auto& [scores, result] = tiling;
    const int64_t threads = scores.threads();
    const bool shuffles = limits.subgroup_size >= scores.threads_across() && size == 4 &&
                          threads % limits.subgroup_size == 0;
    const int64_t shared = scores.operand_size(scores.rows, key_size) +
                           scores.operand_size(scores.rows, scores.columns) +
                           std::max(scores.operand_size(scores.columns, key_size),
                                    result.operand_size(result.columns, scores.columns)) +
                           (shuffles ? 0 : 4 * threads * scores.thread_rows);
    const int64_t iterations =
        parts(most(shape.keys), scores.columns) * (key_size + scores.columns + 3);
    const int64_t fetched_bytes =
        scores.columns * std::max(key_size, result.columns) * size / threads;
    return threads >= choose_threads(1, limits) &&
           threads <= std::min<int64_t>(limits.max_threads, 256) &&
           shared * size <= limits.max_shared_bytes && iterations <= loop_budget(limits) &&
           result.thread_rows * result.thread_columns * size <= kMostBytesOfSums &&
           fetched_bytes <= 256 && fits_registers({scores, key_size}, shape.dtype, limits) &&
           fits_registers({result, scores.columns}, shape.dtype, limits);
  };

  std::vector<AttentionTiling> tilings;
  for (const int64_t across : {8, 16, 32}) {
    int64_t values = parts(most(shape.value_size), across);
    if (values > 2) values = parts(values, 4) * 4;
    for (const auto& [thread_rows, thread_columns] :
         {std::pair(4, 8), {4, 4}, {2, 4}, {1, 4}, {4, 2}, {2, 2}, {1, 2}}) {
      for (int64_t rows = 128; rows >= 8; rows /= 2) {
        const AttentionTiling tiling{{rows, across * thread_columns, thread_rows, thread_columns},
                                     {rows, across * values, thread_rows, values}};
        if (fits(tiling)) tilings.push_back(tiling);
      }
    }
  }
  // Two products in each step through the keys, with a workgroup for each tile of queries.
  const GemmShape grid{shape.dtype, shape.batch, shape.queries, 1, 1};
  return cheapest_first(tilings, [&](const AttentionTiling& tiling) {
    const int64_t keys = tiling.scores.columns;
    const int64_t steps = parts(most(shape.keys), keys);
    return estimate_cycles(grid, {tiling.scores, key_size, steps}, limits) +
           estimate_cycles(grid, {tiling.result, keys, steps}, limits);
  });
}

}  // namespace tenon::sdk::gpu
