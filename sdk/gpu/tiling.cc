#include "tenon/sdk/gpu/tiling.h"

#include <algorithm>
#include <bit>

namespace tenon::sdk::gpu {
namespace {

// What a compute unit must have resident to hide the latency of memory.
constexpr int64_t kThreadsPerUnit = 1024;

int64_t power_above(int64_t n) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(n)); }

int64_t teams_for(const Rows& rows, const RowTiling& tiling) {
  return std::max<int64_t>(typical_count(rows.count) / tiling.rows, 1);
}

// The smallest team whose reads coalesce.
RowTiling start_rows(const Rows& rows, const Limits& limits) {
  RowTiling tiling{.threads = choose_threads(kUnlimited, limits)};
  if (rows.contiguous) {
    tiling.width = vector_width(rows.length, rows.widest_vector);
    const int64_t vectors = parts(typical_length(rows.length), tiling.width);
    if (vectors > 4) {
      tiling.team = std::min({power_above(vectors), kCoalescedThreads, tiling.threads});
    }
  }
  return tiling;
}

// Doubles the team while `wanted` holds, and covers the whole row with it.
void grow_team(RowTiling& tiling, const Rows& rows, const Limits& limits,
               const std::function<bool()>& wanted) {
  // Together they read at least 64 bytes.
  const int64_t side_by_side =
      rows.contiguous ? 1 : std::min<int64_t>(teams_for(rows, tiling), tiling.rows > 1 ? 8 : 16);
  for (;; tiling.team *= 2) {
    tiling.steps = parts(typical_length(rows.length), tiling.team * tiling.width);
    if (2 * tiling.team * side_by_side > tiling.threads || !wanted()) break;
  }
  if (!rows.count.is_open())
    tiling.threads = choose_threads(teams_for(rows, tiling) * tiling.team, limits);
}

int64_t batch_of(const RowTiling& tiling, const Limits& limits) {
  // Enough to keep memory busy, with the threads that are resident.
  constexpr int64_t kMostLoads = 8;
  constexpr int64_t kMostElements = 64;
  // The loop over batches has iterations of its own.
  if (3 * tiling.steps > loop_budget(limits)) return 1;
  return even_share(tiling.steps, std::clamp<int64_t>(kMostElements / (tiling.width * tiling.rows),
                                                      1, kMostLoads));
}

}  // namespace

int64_t most(const Dim& size) { return std::max<int64_t>(size.most(), 1); }
int64_t parts(int64_t total, int64_t size) { return ((total - 1) / size) + 1; }
int64_t even_share(int64_t total, int64_t limit) { return parts(total, parts(total, limit)); }

int64_t vector_width(const Dim& extent, int64_t widest) {
  for (int64_t width = widest; width >= 4; width /= 2) {
    if (mod(extent, width) == 0) return width;
  }
  return 1;
}

int64_t widest_vector(DType dtype, const Limits& limits) {
  return is_short_float(dtype) ? limits.max_vector_elements : 4;
}

int64_t choose_threads(int64_t wanted, const Limits& limits) {
  // More threads than this gain nothing, and leave each fewer registers.
  constexpr int64_t kMostThreads = 256;
  // What the reductions of one kernel may exchange.
  constexpr int64_t kSharedBytesPerThread = 32;
  const auto allowed = static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(
      std::min(limits.max_threads, limits.max_shared_bytes / kSharedBytesPerThread), 1)));
  const int64_t least = std::max(kCoalescedThreads, limits.subgroup_size);
  return std::min(power_above(std::min(std::max(wanted, least), kMostThreads)), allowed);
}

int64_t loop_budget(const Limits& limits) {
  return std::max<int64_t>(limits.max_loop_iterations / 8 * 7, 2);
}

RowTiling choose_reduction(const Rows& rows, const Limits& limits) {
  // A longer serial sum loses accuracy.
  constexpr int64_t kMostSteps = 1024;
  // Fewer do not pay for another launch.
  constexpr int64_t kStepsWorthSplitting = 64;
  RowTiling tiling = start_rows(rows, limits);
  // Each of a thread's totals may be exchanged twice.
  const int64_t rows_abreast = vector_width(rows.abreast, rows.widest_vector);
  if (!rows.contiguous && 16 * rows_abreast * tiling.threads <= limits.max_shared_bytes) {
    tiling.rows = rows_abreast;
  }
  const auto shortfall = [&] {
    return limits.compute_units * kThreadsPerUnit / (teams_for(rows, tiling) * tiling.team);
  };
  grow_team(tiling, rows, limits,
            [&] { return tiling.steps > (shortfall() > 1 ? 8 : kMostSteps); });
  int64_t limit = std::min(kMostSteps, loop_budget(limits));
  if (rows.length.is_open()) {
    tiling.steps = std::min(parts(most(rows.length), tiling.team * tiling.width), limit);
  } else {
    if (shortfall() > 1 && tiling.steps > kStepsWorthSplitting) {
      limit = std::min(limit, std::max<int64_t>(tiling.steps / shortfall(), 16));
    }
    tiling.steps = even_share(tiling.steps, limit);
  }
  tiling.batch = batch_of(tiling, limits);
  return tiling;
}

std::optional<RowTiling> choose_resident_rows(const Rows& rows, const Limits& limits) {
  constexpr int64_t kMostRegisters = 32;
  if (typical_length(rows.length) < most(rows.length)) return std::nullopt;
  RowTiling tiling = start_rows(rows, limits);
  const auto registers = [&] { return tiling.steps * tiling.width; };
  grow_team(tiling, rows, limits, [&] { return registers() > kMostRegisters / 2; });
  return registers() <= kMostRegisters ? std::optional(tiling) : std::nullopt;
}

WindowTiling choose_window(const Shape& result, const Sliding& sliding, const Limits& limits) {
  constexpr int64_t kMostUnrolledTaps = 7;
  WindowTiling tiling{.channels = vector_width(result.back())};
  if (sliding.sizes.back() > kMostUnrolledTaps) return tiling;
  tiling.unrolled_taps = sliding.sizes.back();
  const bool overlaps =
      sliding.dilations.back() == 1 && sliding.strides.back() < tiling.unrolled_taps;
  const int64_t spare = typical_count(element_count(result)) / tiling.channels /
                        (limits.compute_units * kThreadsPerUnit / 4);
  for (int64_t pixels = 2; overlaps && pixels <= std::min<int64_t>(spare, 4); ++pixels) {
    if (mod(second_last(result), pixels) == 0) tiling.pixels = pixels;
  }
  return tiling;
}

}  // namespace tenon::sdk::gpu
