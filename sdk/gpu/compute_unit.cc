#include "tenon/sdk/gpu/compute_unit.h"

#include <cmath>

namespace tenon::sdk::gpu {

// A workgroup that needs more registers than there are still runs, by spilling some.
double resident_workgroups(const Footprint& footprint, int64_t workgroups, const Limits& limits) {
  // The driver takes some for each workgroup.
  constexpr int64_t kReservedBytes = 1024;
  const double warps = real(parts(footprint.threads, compute_unit::kWarpThreads));
  const double room =
      std::min(std::floor(compute_unit::kRegisters / warps / footprint.thread_registers),
               real(limits.unit_shared_bytes / (footprint.shared_bytes + kReservedBytes)));
  return std::clamp(room, 1.0, real(parts(workgroups, limits.compute_units)));
}

double overlapped_cycles(std::initializer_list<double> cycles) {
  double cubes = 0;
  for (const double each : cycles) cubes += each * each * each;
  return std::cbrt(cubes);
}

double combining_cycles(int64_t sums, const Limits& limits) {
  return compute_unit::kLaunchCycles +
         (real(sums) / compute_unit::kStoredWordsPerCycle / real(limits.compute_units));
}

int64_t tile_count(const GemmShape& shape, int64_t rows, int64_t columns) {
  return typical_count(element_count(shape.batch)) * parts(typical_length(shape.rows), rows) *
         parts(typical_length(shape.columns), columns);
}

std::vector<int64_t> steps_of_splits(const GemmShape& shape, int64_t tiles, int64_t steps,
                                     int64_t iterations, const Limits& limits) {
  // An open depth is split only where the loop must be, and may be deep enough for any pipeline.
  constexpr int64_t kMostStages = 4;
  if (shape.depth.is_open()) return {std::max(steps, kMostStages)};
  const int64_t fewest = parts(steps, std::max<int64_t>(loop_budget(limits) / iterations, 1));
  if (shape.is_decoded) return fewest == 1 ? std::vector{steps} : std::vector<int64_t>();
  const int64_t result_bytes =
      typical_count(element_count(shape.batch) * shape.rows * shape.columns *
                    std::max<int64_t>(size_of(shape.dtype), 4));
  // A split pays only while some compute units would be idle without it.
  const int64_t worthwhile =
      std::min({steps, limits.max_buffer_bytes / result_bytes, 4 * limits.compute_units / tiles});
  std::vector<int64_t> shares;
  for (int64_t splits = fewest; splits <= std::max(fewest, worthwhile);
       splits += 1 + (splits / 8)) {
    if (splits == fewest || parts(steps, splits - 1) != parts(steps, splits)) {
      shares.push_back(parts(steps, splits));
    }
  }
  return shares;
}

}  // namespace tenon::sdk::gpu
