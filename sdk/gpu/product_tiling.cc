#include "tenon/sdk/gpu/product_tiling.h"

#include <bit>

#include "tenon/sdk/gpu/compute_unit.h"

namespace tenon::sdk::gpu {
namespace {

// Shared memory and registers hold nothing smaller than 32 bits.
int64_t held_size(DType dtype) { return std::max<int64_t>(size_of(dtype), 4); }

// The elements of the next tiles that a thread holds while they are on their way.
int64_t fetched(const Tile& tile, int64_t depth) {
  return 4 * (parts(tile.rows * depth, 4 * tile.threads()) +
              parts(tile.columns * depth, 4 * tile.threads()));
}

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

int64_t stage_size(const Tile& tile, int64_t depth) {
  return Tile::operand_size(tile.rows + tile.columns, depth);
}

// For one tile of the depth in each of the `resident` workgroups of a unit.
double step_cycles(const GemmTiling& tiling, double resident) {
  const Tile& tile = tiling.tile;
  const double warps = real(parts(tile.threads(), compute_unit::kWarpThreads));
  const double depth = real(tiling.depth / tile.slices);
  const double sums = real(tile.thread_rows * tile.thread_columns);
  const double factors = real(tile.thread_rows + tile.thread_columns);
  // A load brings 4 factors. A fetched element is addressed, loaded and stored. The loop and its
  // barrier take 20 more.
  const double instructions =
      (depth * (sums + (factors / 4))) + (3 * real(fetched(tile, tiling.depth))) + 20;

  const double issue = resident * warps * instructions / compute_unit::kInstructionsPerCycle;
  // Shared memory gives a warp 2 factors a cycle.
  const double shared = resident * warps * depth * factors / 2;
  const double cache = resident * real((tile.rows + tile.columns) * tiling.depth) /
                       compute_unit::kCachedWordsPerCycle;
  // One warp alone, waiting on its own results, starts 2 instructions in 3 cycles.
  const double latency =
      std::max(compute_unit::kFetchCycles / real(std::max<int64_t>(tiling.stages - 1, 1)),
               1.5 * instructions);
  return overlapped_cycles({issue, shared, cache, latency});
}

double estimate_cycles(const GemmShape& shape, const GemmTiling& tiling, const Limits& limits) {
  const Tile& tile = tiling.tile;
  const int64_t splits = parts(typical_length(shape.depth), tiling.depth * tiling.steps);
  const int64_t groups = tile_count(shape, tile.rows, tile.columns) * splits;
  const double per_unit = real(parts(groups, limits.compute_units));
  const double warps = real(parts(tile.threads(), compute_unit::kWarpThreads));
  const double resident =
      resident_workgroups({tile.threads(), thread_registers(tiling),
                           stage_size(tile, tiling.depth) * tiling.stages * held_size(shape.dtype)},
                          groups, limits);

  // Storing a sum takes 4 cycles, or 3 where slices pass it through shared memory and store rows.
  const double sums = real(tile.thread_rows * tile.thread_columns);
  const double ends =
      compute_unit::kWorkgroupCycles + (resident * warps * sums * (tile.slices > 1 ? 3 : 4));
  const double cycles =
      per_unit / resident * ((real(tiling.steps) * step_cycles(tiling, resident)) + ends);
  return cycles + (splits > 1 ? combining_cycles(groups * tile.rows * tile.columns, limits) : 0);
}

std::vector<Tile> gemm_tiles(const GemmShape& shape, const Limits& limits) {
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
          const Tile tile{rows, columns, thread_rows, thread_columns, slices};
          if (tile.threads() >= least_threads && tile.threads() <= most_threads) {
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
  // More stages than fit this would cost more in resident workgroups than they hide.
  constexpr int64_t kBytesForDeepPipeline = 64 << 10;
  const int64_t stage_bytes = stage_size(tile, depth) * size;
  const int64_t room = std::min(kBytesForDeepPipeline, limits.max_shared_bytes);
  const int64_t most_stages =
      limits.copies_asynchronously ? std::clamp<int64_t>(room / stage_bytes, 2, 4) : 2;
  for (const int64_t steps : steps_of_splits(shape, tile_count(shape, tile.rows, tile.columns),
                                             parts(typical_length(shape.depth), depth),
                                             (depth / tile.slices) + 2, limits)) {
    const GemmTiling tiling{tile, depth, steps, std::min(steps, most_stages)};
    if (stage_bytes * tiling.stages <= limits.max_shared_bytes) tilings.push_back(tiling);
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
  if (is_thin(shape)) return {};
  std::vector<GemmTiling> tilings;
  for (const Tile& tile : gemm_tiles(shape, limits)) {
    // A thread's share of a step's depth. No step is twice as deep as the product.
    constexpr int64_t kLeastShare = 4;
    for (int64_t share = kLeastShare; share <= 32; share *= 2) {
      const int64_t depth = share * tile.slices;
      if (depth > kLeastShare && depth >= 2 * typical_length(shape.depth)) break;
      add_tilings(shape, tile, depth, limits, tilings);
    }
  }
  // A tile that spills is still better than none.
  const auto spills = [&](const GemmTiling& each) {
    return !fits_registers(each, shape.dtype, limits);
  };
  if (!std::ranges::all_of(tilings, spills)) std::erase_if(tilings, spills);
  return cheapest_first(
      tilings, [&](const GemmTiling& tiling) { return estimate_cycles(shape, tiling, limits); });
}

bool may_tile(const AttentionShape& shape, const Limits& limits) {
  // The operands, the result and the fault flag.
  constexpr int64_t kBuffers = 7;
  return shape.key_size.is_constant() && shape.value_size.is_constant() && shape.key_size != 0 &&
         shape.value_size != 0 && shape.keys != 0 && typical_length(shape.queries) >= 8 &&
         limits.max_buffers >= kBuffers;
}

std::vector<AttentionTiling> attention_tilings(const AttentionShape& shape, const Limits& limits) {
  constexpr int64_t kMostBytesOfSums = 192;
  if (!may_tile(shape, limits)) return {};
  const int64_t key_size = shape.key_size.constant();
  const int64_t size = held_size(shape.dtype);
  const auto fits = [&](const AttentionTiling& tiling) {
    const auto& [scores, result] = tiling;
    const int64_t threads = scores.threads();
    const bool shuffles = limits.subgroup_size >= scores.threads_across() && size == 4 &&
                          threads % limits.subgroup_size == 0;
    const int64_t shared = Tile::operand_size(scores.rows, key_size) +
                           Tile::operand_size(scores.rows, scores.columns) +
                           std::max(Tile::operand_size(scores.columns, key_size),
                                    Tile::operand_size(result.columns, scores.columns)) +
                           (shuffles ? 0 : 4 * threads * scores.thread_rows);
    const int64_t iterations =
        parts(typical_length(shape.keys), scores.columns) * (key_size + scores.columns + 3);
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
    int64_t values = parts(typical_length(shape.value_size), across);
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
    const int64_t steps = parts(typical_length(shape.keys), keys);
    return estimate_cycles(grid, {tiling.scores, key_size, steps}, limits) +
           estimate_cycles(grid, {tiling.result, keys, steps}, limits);
  });
}

}  // namespace tenon::sdk::gpu
