#include "tenon/sdk/cpu/gemm_tiling.h"

#include <algorithm>
#include <limits>

#include "tenon/sdk/cpu/sizes.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kMinVectorFmasPerTask = 8192;
// Each row of a tile needs a general register for its address.
constexpr int64_t kMaxTileRows = 8;
constexpr int64_t kMaxTileVectors = 4;
// Packing the left operand gains a few percent, and costs as much as a dozen more columns do. It
// gains nothing where the rows are few or short enough to stay in the first cache.
constexpr int64_t kLeastColumnsToPack = 512;
constexpr int64_t kLeastTilesToPack = 4;
constexpr int64_t kLeastDepthToPack = 256;
// A long sum with few columns, as a weight's gradient is, has its rows cut up to give threads work.
constexpr int64_t kLeastTasks = 4;
constexpr int64_t kLeastTilesForAPanel = 7;
// A shorter sum is over before a prefetch arrives.
constexpr int64_t kLeastDepthToPrefetch = 64;
// The one width that is whole vectors on every CPU, and leaves the narrowest enough registers.
constexpr int64_t kCommonPanelBytes = 64;
// The rounding of a float16 sum grows with its terms. Chunks are added up in float32.
constexpr int64_t kMostHalfTerms = 128;

// For one step of the depth, on a core that starts two FMAs and two loads a cycle, and whose FMAs
// take four. The last term stands for fetching the panel from the second-level cache.
double step_cycles(int64_t rows, int64_t vectors) {
  if (rows == 0 || vectors == 0) return 0;
  return (0.5 * static_cast<double>(std::max<int64_t>({rows * vectors, rows + vectors, 8}))) +
         (0.1 * static_cast<double>(vectors)) + (0.02 * static_cast<double>(rows));
}

// Beside the results and a row of the panel: a broadcast element, and a product unless one
// instruction adds it too. Some also need constants, to count bits or to add up pairs.
int64_t spare_registers(sdk::Words words, const Machine& machine) {
  switch (words) {
    case sdk::Words::None: return machine.has_fma ? 1 : 2;
    case sdk::Words::Pairs: return machine.has_vnni() ? 1 : 2;
    case sdk::Words::Bytes: return machine.has_vnni() ? 1 : 3;
    case sdk::Words::SignedBytes: return machine.multiplies_matrices ? 8 : 1;
    case sdk::Words::BFloats:
    case sdk::Words::Halves: return 1;
    case sdk::Words::Bits: break;
  }
  return machine.has("avx512vpopcntdq") ? 3 : 7;
}

// Of weights that neighbouring tasks find in the cache, beside the next ones.
int64_t shared_bytes(const Machine& machine) { return machine.l2_bytes * 5 / 8; }

void choose_register_tile(const GemmShape& shape, const Machine& machine, GemmTiling& tiling) {
  // No tile can be chosen to divide an open size, so this stands for it, which they all divide.
  constexpr int64_t kWholeTiles = 840;
  const int64_t all_rows = shape.rows.is_open() ? kWholeTiles : most(shape.rows);
  const int64_t all_vectors =
      shape.columns.is_open() ? kWholeTiles : parts(most(shape.columns), tiling.lanes);
  const int64_t spare = spare_registers(shape.words, machine);
  double best = std::numeric_limits<double>::infinity();
  const int64_t fewest = machine.has_common_layout ? kCommonPanelBytes / machine.vector_bytes : 1;
  const int64_t widest =
      machine.has_common_layout ? fewest : std::min(kMaxTileVectors, all_vectors);
  for (int64_t vectors = fewest; vectors <= widest; ++vectors) {
    // Tasks share a panel only if it stays in the cache, which is worth a narrower tile.
    const int64_t bytes = typical_length(element_count(shape.depth)) * machine.vector_bytes;
    if (vectors > 2 && !machine.has_common_layout && shape.depth.size() > 1 &&
        2 * bytes <= shared_bytes(machine) && vectors * bytes > shared_bytes(machine)) {
      break;
    }
    const int64_t fit = (machine.vector_registers - vectors - spare) / vectors;
    for (int64_t rows = 1; rows <= std::min({fit, kMaxTileRows, all_rows}); ++rows) {
      if (tiling.takes_matrices && rows % 2 == 1 && rows < all_rows) continue;
      const auto across = [&](int64_t height) {
        const int64_t whole = all_vectors / vectors;
        return (static_cast<double>(whole) * step_cycles(height, vectors)) +
               step_cycles(height, all_vectors % vectors);
      };
      const int64_t whole = all_rows / rows;
      const double cycles = (static_cast<double>(whole) * across(rows)) + across(all_rows % rows);
      if (cycles < best) {
        best = cycles;
        tiling.tile_rows = rows;
        tiling.tile_vectors = vectors;
      }
    }
  }
}

GemmTiling fit_tiling(const GemmShape& shape, const Machine& machine) {
  GemmTiling tiling{.lanes = machine.lanes(shape.dtype)};
  tiling.takes_matrices = machine.multiplies_matrices && shape.words == sdk::Words::SignedBytes;
  tiling.unroll = machine.product_unroll;
  choose_register_tile(shape, machine, tiling);

  const int64_t element = size_of(shape.dtype);
  const int64_t tiles = parts(typical_length(shape.rows), tiling.tile_rows);
  const int64_t panels = parts(typical_length(shape.columns), tiling.panel_columns());
  const int64_t batches = typical_count(element_count(shape.batch));
  const int64_t inner_depth = typical_length(element_count(std::span(shape.depth).subspan(1)));

  // The panel in use and the one being prefetched take at most half of the cache.
  int64_t most_terms = machine.l2_bytes / 4 / (tiling.panel_columns() * element);
  if (shape.words == sdk::Words::Halves) most_terms = std::min(most_terms, kMostHalfTerms);
  tiling.depth_chunk = even_size(typical_length(shape.depth[0]), most_terms / inner_depth);
  if (tiling.depth_chunk < most(shape.depth[0]) && shape.depth.size() == 1) {
    tiling.depth_chunk = rounded_up(tiling.depth_chunk, kDepthRun);
  }
  const int64_t tile_fmas =
      tiling.tile_rows * tiling.tile_vectors * typical_length(element_count(shape.depth));
  const int64_t least_tiles = parts(kMinVectorFmasPerTask, tile_fmas);
  const int64_t wanted = parts(kWantedTasks, batches);

  const int64_t right_bytes =
      typical_length(element_count(shape.depth)) * typical_length(shape.columns) * element;
  tiling.prefetch_weights = batches * right_bytes > machine.l2_bytes / 2;

  // Where the rows are bounded, the fewest must make enough tasks too, if the columns can.
  const int64_t fewest_tiles =
      parts(std::max<int64_t>(shape.rows.bounds().min, 1), tiling.tile_rows);
  const bool has_enough_rows = panels < wanted ? tiles >= panels : fewest_tiles >= wanted;
  if (right_bytes <= machine.l2_bytes / 2 && has_enough_rows) {
    // Rows stream past, in blocks whose operands and results stay in the cache between panels.
    const int64_t row_bytes =
        (typical_length(shape.depth.back()) + typical_length(shape.columns)) * element;
    const int64_t cached = machine.l2_bytes / 8 / (tiling.tile_rows * row_bytes);
    tiling.block_panels = panels;
    tiling.block_tiles =
        even_size(tiles, std::max(std::min(cached, tiles / wanted), parts(least_tiles, panels)));
  } else {
    // Each panel comes from memory once for a block, and meets all of its rows.
    const int64_t row_bytes =
        std::min(tiling.depth_chunk * inner_depth, typical_length(shape.depth.back())) * element;
    tiling.block_tiles = even_size(tiles, 2 * machine.l2_bytes / (tiling.tile_rows * row_bytes));
    if (const int64_t columns = batches * panels; columns < kLeastTasks) {
      const int64_t shared =
          std::max(parts(tiles, parts(2 * kLeastTasks, columns)), kLeastTilesForAPanel);
      tiling.block_tiles = even_size(tiles, std::min(tiling.block_tiles, shared));
    }
    const int64_t column_blocks = parts(wanted, parts(fewest_tiles, tiling.block_tiles));
    const int64_t panel_results =
        tiling.block_tiles * tiling.tile_rows * tiling.panel_columns() * element;
    tiling.block_panels = even_size(
        panels, std::max(std::min(panels / column_blocks, machine.l2_bytes / 8 / panel_results),
                         parts(least_tiles, tiling.block_tiles)));
  }
  // Otherwise each block of rows would pack the same panels again.
  tiling.pack_right = tiles > tiling.block_tiles && right_bytes > machine.l2_bytes / 8;
  tiling.pack_left = shape.words == sdk::Words::None && shape.depth.size() == 1 &&
                     tiles >= kLeastTilesToPack &&
                     typical_length(shape.columns) >= kLeastColumnsToPack &&
                     typical_length(shape.depth[0]) >= kLeastDepthToPack;
  tiling.prefetch_results = typical_length(element_count(shape.depth)) >= kLeastDepthToPrefetch;
  return tiling;
}

int64_t tiles_of_a_task(const GemmShape& shape, const GemmTiling& tiling, const Machine& machine) {
  const int64_t depth = typical_length(element_count(shape.depth));
  const int64_t panels = parts(typical_length(shape.columns), tiling.panel_columns());
  const int64_t block_panels = std::min(tiling.block_panels, panels);
  const int64_t bytes = block_panels * tiling.panel_columns() * depth * size_of(shape.dtype);
  if (bytes > shared_bytes(machine)) return tiling.task_tiles;
  const int64_t tiles = parts(typical_length(shape.rows), tiling.tile_rows);
  const int64_t blocks = typical_count(element_count(shape.batch)) * parts(panels, block_panels);
  const int64_t least = parts(kMinVectorFmasPerTask / 2,
                              tiling.tile_rows * tiling.tile_vectors * block_panels * depth);
  return std::max(tiles / parts(kTasksOfManyCores, blocks), least);
}

}  // namespace

GemmTiling choose_tiling(const GemmShape& shape, const Machine& machine) {
  GemmTiling tiling = fit_tiling(shape, machine);
  // With the width of a panel, these two fix where each weight lies.
  const GemmTiling layout = fit_tiling(shape, machine.layout_model());
  tiling.depth_chunk = layout.depth_chunk;
  tiling.block_panels = layout.block_panels;
  tiling.task_tiles = tiles_of_a_task(shape, tiling, machine);
  return tiling;
}

}  // namespace tenon::cpu
