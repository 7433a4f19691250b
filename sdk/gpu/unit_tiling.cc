#include "tenon/sdk/gpu/unit_tiling.h"

#include "tenon/sdk/gpu/compute_unit.h"
#include "tenon/sdk/gpu/shared_tile.h"

namespace tenon::sdk::gpu {
namespace {

constexpr int64_t kMostUnitThreads = 256;
// Neither NVIDIA's instructions nor AMD's can name more.
constexpr int64_t kMostThreadRegisters = 255;
// For addresses, conditions and counters.
constexpr int64_t kOtherRegisters = 36;
// Of a compute unit: rows times columns times words of depth.
constexpr double kWordProductsPerCycle = 680;
// From the cache, in whole vectors.
constexpr double kCopiedWordsPerCycle = 12;
// A compute unit has so many matrix units, and a subgroup uses one.
constexpr double kUnitsInComputeUnit = 4;

int64_t words_of(int64_t elements, DType factor) { return elements * size_of(factor) / 4; }

int64_t fragment_registers(const FragmentLayout& layout, int64_t lines) {
  return lines / extents_of(layout)[0] * count_of(layout.by_register);
}

// With known layouts, a thread holds the fragments in use and the next ones. An opaque unit's may
// each be in two threads.
int64_t factor_registers(const MatrixUnit& unit, const UnitGemmTiling& tiling, DType factor) {
  if (unit.is_opaque()) {
    return 2 *
           words_of((tiling.subgroup_rows + tiling.subgroup_columns) * unit.opaque.depth, factor) /
           unit.opaque.threads;
  }
  return 2 * (fragment_registers(unit.left, tiling.subgroup_rows) +
              fragment_registers(unit.right, tiling.subgroup_columns));
}

// Without asynchronous copies, a tile passes through registers.
int64_t copy_registers(int64_t words, int64_t threads, bool is_aligned, const Limits& limits) {
  const int64_t each = parts(words, threads);
  if (!is_aligned) return 3 * each;
  return limits.copies_asynchronously ? each / 4 : each;
}

bool fits_unit(const Footprint& footprint, const Limits& limits) {
  return footprint.threads <= std::min(limits.max_threads, kMostUnitThreads) &&
         footprint.thread_registers <= real(std::min(limits.max_registers, kMostThreadRegisters)) &&
         footprint.shared_bytes <= limits.max_shared_bytes;
}

bool copies_whole_vectors(const GemmShape& shape) {
  return !shape.is_decoded && mod(shape.depth, 16 / size_of(shape.factors)) == 0;
}

Footprint footprint_of(const GemmShape& shape, const UnitGemmTiling& tiling, const Limits& limits) {
  const MatrixUnit& unit = limits.matrix_unit;
  const int64_t threads = tiling.subgroups() * threads_of(unit);
  const int64_t registers =
      kOtherRegisters + (tiling.rows * tiling.columns / threads) +
      factor_registers(unit, tiling, shape.factors) +
      copy_registers((tiling.rows + tiling.columns) * words_of(tiling.depth, shape.factors),
                     threads, copies_whole_vectors(shape), limits);
  return {threads, real(registers), 4 * tiling.shared_words(unit, shape.factors)};
}

// For `resident` workgroups to multiply tiles that they read from shared memory.
struct Activity {
  double unit = 0;
  double shared = 0;

  Activity(const UnitGemmTiling& tiling, int64_t words, double resident) {
    const double subgroups = resident * real(tiling.subgroups());
    const double products = real(tiling.subgroup_rows * tiling.subgroup_columns * words);
    unit = std::max(subgroups, kUnitsInComputeUnit) * products / kWordProductsPerCycle;
    shared = subgroups * real((tiling.subgroup_rows + tiling.subgroup_columns) * words) /
             compute_unit::kSharedWordsPerCycle;
  }
};

double estimate_cycles(const GemmShape& shape, const UnitGemmTiling& tiling, const Limits& limits) {
  // For a barrier, and for the first fragments after it.
  constexpr double kStepCycles = 100;
  // The share of a step for which a workgroup starts its copies. Others can multiply meanwhile.
  constexpr double kCopyingShare = 0.25;
  const int64_t splits = parts(typical_length(shape.depth), tiling.depth * tiling.steps);
  const int64_t groups = tile_count(shape, tiling.rows, tiling.columns) * splits;
  const double resident = resident_workgroups(footprint_of(shape, tiling, limits), groups, limits);
  const int64_t words = words_of(tiling.depth, shape.factors);
  const Activity activity(tiling, words, resident);
  const double copied = resident * real((tiling.rows + tiling.columns) * words);
  const double step =
      kStepCycles +
      (1 + (kCopyingShare / resident)) *
          overlapped_cycles(
              {activity.unit, activity.shared + (copied / compute_unit::kSharedWordsPerCycle),
               copied / kCopiedWordsPerCycle * (copies_whole_vectors(shape) ? 1 : 3),
               compute_unit::kFetchCycles / real(std::max<int64_t>(tiling.stages - 1, 1))});
  // A thread takes some cycles for each of its sums, unless memory is slower.
  const double sums = real(tiling.rows * tiling.columns);
  const double ends = compute_unit::kWorkgroupCycles +
                      std::max(resident * sums / compute_unit::kCachedWordsPerCycle / 2,
                               sums / real(tiling.subgroups()));
  const double cycles =
      real(parts(groups, limits.compute_units)) / resident * ((real(tiling.steps) * step) + ends);
  return cycles +
         (splits > 1 ? combining_cycles(groups * tiling.rows * tiling.columns, limits) : 0);
}

void add_pipelines(const GemmShape& shape, UnitGemmTiling tiling, const Limits& limits,
                   std::vector<UnitGemmTiling>& tilings) {
  const int64_t least_depth = depth_of(limits.matrix_unit, shape.factors);
  const int64_t tiles = tile_count(shape, tiling.rows, tiling.columns);
  for (tiling.depth = least_depth; tiling.depth <= 8 * least_depth; tiling.depth *= 2) {
    if (tiling.depth > least_depth && tiling.depth >= 2 * typical_length(shape.depth)) break;
    for (const int64_t steps : steps_of_splits(
             shape, tiles, parts(typical_length(shape.depth), tiling.depth), 2, limits)) {
      tiling.steps = steps;
      const int64_t most_stages = std::min<int64_t>(steps, limits.copies_asynchronously ? 4 : 2);
      for (tiling.stages = std::min<int64_t>(steps, 2); tiling.stages <= most_stages;
           ++tiling.stages) {
        if (fits_unit(footprint_of(shape, tiling, limits), limits)) tilings.push_back(tiling);
      }
    }
  }
}

Footprint footprint_of(const AttentionShape& shape, const UnitAttentionTiling& tiling,
                       const Limits& limits) {
  const MatrixUnit& unit = limits.matrix_unit;
  const int64_t threads = tiling.subgroups() * threads_of(unit);
  const int64_t key_words = words_of(padded_head_size(shape.key_size), shape.factors);
  const int64_t value_size = padded_head_size(shape.value_size);
  const int64_t value_words = words_of(value_size, shape.factors);
  const bool is_aligned = mod(shape.key_size, 8) == 0 && mod(shape.value_size, 8) == 0;
  // Some scores are also held as factors, and all as their neighbour's if they must be exchanged.
  // Such a unit's factors are large, and its compiler loads a whole row of them ahead.
  const int64_t scores = tiling.queries * tiling.keys / threads;
  const int64_t weights =
      pairing_distance(unit) == 0
          ? scores / 8
          : (2 * scores) +
                fragment_registers(unit.right, (2 * tiling.subgroup_queries) + value_size);
  // Values that a copy transposes are held one in each register.
  const int64_t copied =
      tiling.keys * std::max(key_words, value_words * (unit.loads_blocks ? 1 : 2));
  const int64_t registers = kOtherRegisters + scores + weights +
                            (tiling.queries * value_size / threads) +
                            (2 * fragment_registers(unit.right, kLeastUnitSide)) +
                            copy_registers(copied, threads, is_aligned, limits);
  return {threads, real(registers),
          4 * ((tiling.queries * key_words) + (tiling.keys * (key_words + value_words)))};
}

double estimate_cycles(const AttentionShape& shape, const UnitAttentionTiling& tiling,
                       const Limits& limits) {
  // Of a subgroup's thread: for each score, and for each result when it is rescaled.
  constexpr double kScoreInstructions = 8;
  const int64_t groups = typical_count(element_count(shape.batch)) *
                         parts(typical_length(shape.queries), tiling.queries);
  const double resident = resident_workgroups(footprint_of(shape, tiling, limits), groups, limits);
  const int64_t value_size = padded_head_size(shape.value_size);
  const int64_t words = words_of(padded_head_size(shape.key_size) + value_size, shape.factors);
  const Activity activity({tiling.queries, tiling.keys, tiling.subgroup_queries, tiling.keys},
                          words, resident);
  const double copied = resident * real(tiling.keys * words);
  const double instructions = real(tiling.subgroup_queries) *
                              ((real(tiling.keys) * kScoreInstructions) + real(value_size)) /
                              real(compute_unit::kWarpThreads);
  const double subgroups = resident * real(tiling.subgroups());
  const double step =
      overlapped_cycles({activity.unit + (instructions * std::max(subgroups / 8, 1.0)),
                         activity.shared + (copied / compute_unit::kSharedWordsPerCycle),
                         copied / kCopiedWordsPerCycle, 2 * compute_unit::kFetchCycles});
  return real(parts(groups, limits.compute_units)) / resident *
         ((real(parts(typical_length(shape.keys), tiling.keys)) * step) +
          compute_unit::kWorkgroupCycles);
}

}  // namespace

int64_t count_of(const std::vector<FragmentLayout::Digit>& digits) {
  int64_t count = 1;
  for (const FragmentLayout::Digit& digit : digits) count *= digit.count;
  return count;
}

Ints extents_of(const FragmentLayout& layout) {
  Ints extents{1, 1};
  for (const auto* digits : {&layout.by_thread, &layout.by_register}) {
    for (const auto& [count, rows, columns] : *digits) {
      extents[0] += (count - 1) * rows;
      extents[1] += (count - 1) * columns;
    }
  }
  return extents;
}

int64_t depth_of(const MatrixUnit& unit, DType factor) {
  return unit.is_opaque() ? unit.opaque.depth : extents_of(unit.left)[1] * 4 / size_of(factor);
}

std::optional<int64_t> pairing_distance(const MatrixUnit& unit) {
  if (unit.left.by_thread.size() != unit.sums.by_thread.size()) return std::nullopt;
  int64_t pairing = 0;
  int64_t distance = 1;
  for (size_t i = 0; i < unit.left.by_thread.size(); ++i) {
    const auto& [count, rows, words] = unit.left.by_thread[i];
    const FragmentLayout::Digit& sums = unit.sums.by_thread[i];
    if (rows == 0 && words == 0 && sums == FragmentLayout::Digit{2, 0, 1}) {
      pairing = distance;
    } else if (sums != FragmentLayout::Digit{count, rows, 2 * words}) {
      return std::nullopt;
    }
    distance *= count;
  }
  return pairing;
}

int64_t UnitGemmTiling::shared_words(const MatrixUnit& unit, DType factor) const {
  const auto most_words = [&](int64_t lines) {
    return std::max(SharedTile::packed(unit, factor, lines, depth, true).size(),
                    SharedTile::packed(unit, factor, lines, depth, false).size());
  };
  const int64_t fragment_rows = unit.is_opaque() ? unit.opaque.rows : extents_of(unit.sums)[0];
  return std::max(stages * (most_words(rows) + most_words(columns)),
                  subgroups_down() * fragment_rows * exchange_pitch());
}

std::vector<UnitGemmTiling> unit_gemm_tilings(const GemmShape& shape, const Limits& limits) {
  constexpr int64_t kLeastDepth = 8;
  const bool has_units_sums = shape.dtype == DType::F32 || shape.words == Words::SignedBytes;
  if (!has_units_sums || !limits.matrix_unit.takes(shape.factors) || is_thin(shape) ||
      typical_length(shape.depth) < kLeastDepth) {
    return {};
  }
  // No tile is twice as long as the result.
  const auto sides = [](const Dim& extent) {
    std::vector<std::pair<int64_t, int64_t>> shares;
    for (int64_t side = 256; side >= kLeastUnitSide; side /= 2) {
      if (side > kLeastUnitSide && side >= 2 * typical_length(extent)) continue;
      for (int64_t share = std::min<int64_t>(side, 64); share >= kLeastUnitSide; share /= 2) {
        shares.emplace_back(side, share);
      }
    }
    return shares;
  };
  std::vector<UnitGemmTiling> tilings;
  for (const auto& [rows, subgroup_rows] : sides(shape.rows)) {
    for (const auto& [columns, subgroup_columns] : sides(shape.columns)) {
      const UnitGemmTiling tiling{rows, columns, subgroup_rows, subgroup_columns};
      if (tiling.subgroups() * threads_of(limits.matrix_unit) > kMostUnitThreads) continue;
      add_pipelines(shape, tiling, limits, tilings);
    }
  }
  return cheapest_first(
      tilings, [&](const UnitGemmTiling& each) { return estimate_cycles(shape, each, limits); });
}

int64_t padded_head_size(const Dim& size) {
  return parts(size.constant(), kLeastUnitSide) * kLeastUnitSide;
}

std::vector<UnitAttentionTiling> unit_attention_tilings(const AttentionShape& shape,
                                                        const Limits& limits) {
  const MatrixUnit& unit = limits.matrix_unit;
  if (!may_tile(shape, limits) || !is_short_float(shape.factors) || !unit.takes(shape.factors) ||
      unit.is_opaque() || !pairing_distance(unit) || limits.subgroup_size < threads_of(unit)) {
    return {};
  }
  std::vector<UnitAttentionTiling> tilings;
  for (int64_t queries = 128; queries >= kLeastUnitSide; queries /= 2) {
    for (int64_t share = std::min<int64_t>(queries, 32); share >= kLeastUnitSide; share /= 2) {
      for (int64_t keys = 128; keys >= kLeastUnitSide; keys /= 2) {
        const UnitAttentionTiling tiling{queries, share, keys};
        if (fits_unit(footprint_of(shape, tiling, limits), limits) &&
            parts(typical_length(shape.keys), keys) <= loop_budget(limits)) {
          tilings.push_back(tiling);
        }
      }
    }
  }
  return cheapest_first(tilings, [&](const UnitAttentionTiling& each) {
    return estimate_cycles(shape, each, limits);
  });
}

}  // namespace tenon::sdk::gpu
