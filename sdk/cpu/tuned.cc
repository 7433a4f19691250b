#include "tenon/sdk/cpu/tuned.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "tenon/sdk/cpu/sizes.h"
#include "tenon/sdk/cpu/templates.h"
#include "tenon/sdk/indices.h"
#include "tenon/sdk/short_floats.h"

namespace tenon::cpu {
namespace {

// A record's fields. Those of GemmTiling that are not here keep the cost model's values.
constexpr auto kTilingParameters = std::to_array<sdk::Parameter<GemmTiling>>({
    {"tile_rows", [](const GemmTiling& t) { return t.tile_rows; }},
    {"tile_vectors", [](const GemmTiling& t) { return t.tile_vectors; }},
    {"block_tiles", [](const GemmTiling& t) { return t.block_tiles; }},
    {"block_panels", [](const GemmTiling& t) { return t.block_panels; }},
    {"depth_chunk", [](const GemmTiling& t) { return t.depth_chunk; }},
    {"prefetch_weights", [](const GemmTiling& t) -> int64_t { return t.prefetch_weights; }},
    {"prefetch_results", [](const GemmTiling& t) -> int64_t { return t.prefetch_results; }},
    {"pack_left", [](const GemmTiling& t) -> int64_t { return t.pack_left; }},
    {"pack_right", [](const GemmTiling& t) -> int64_t { return t.pack_right; }},
});

constexpr auto kWinogradParameters = std::to_array<sdk::Parameter<int64_t>>({
    {"tile", [](const int64_t& side) { return side; }},
});

using Tilings = std::vector<GemmTiling>;
// The other tilings that changing one thing about a tiling gives.
using Variation = std::function<Tilings(const GemmTiling&)>;

// Other register tiles, in blocks of about the same rows and columns. Those that load the least for
// each multiplication come first.
Tilings with_other_tiles(const GemmTiling& from, const GemmShape& shape, const Machine& machine) {
  constexpr size_t kMostTiles = 5;
  const int64_t block_rows =
      std::min(from.block_tiles * from.tile_rows, typical_length(shape.rows));
  const int64_t block_columns =
      std::min(from.block_panels * from.panel_columns(), typical_length(shape.columns));
  const int64_t most_vectors =
      std::min(parts(typical_length(shape.columns), from.lanes), machine.vector_registers / 2);
  Tilings tilings;
  for (int64_t vectors = 1; vectors <= most_vectors; ++vectors) {
    // A single row needs no registers for the panel, since it uses each vector once.
    const int64_t fit = std::max<int64_t>((machine.vector_registers - vectors - 1) / vectors, 1);
    for (int64_t rows = 1; rows <= std::min(fit, typical_length(shape.rows)); ++rows) {
      if (vectors == from.tile_vectors ? rows == from.tile_rows : machine.has_common_layout)
        continue;
      GemmTiling& tiling = tilings.emplace_back(from);
      tiling.tile_rows = rows;
      tiling.tile_vectors = vectors;
      tiling.block_tiles = parts(block_rows, rows);
      if (vectors != from.tile_vectors)
        tiling.block_panels = parts(block_columns, tiling.panel_columns());
    }
  }
  std::ranges::sort(tilings, {}, [](const GemmTiling& t) {
    const auto loads = static_cast<double>(t.tile_rows + t.tile_vectors);
    return std::pair(loads / static_cast<double>(t.tile_rows * t.tile_vectors), t.tile_vectors);
  });
  tilings.resize(std::min(tilings.size(), kMostTiles));
  return tilings;
}

// With `field` as all of `total`, a half, a quarter and so on, in whole `run`s, where that is
// within a factor of three of what it was.
Tilings with_other_shares(const GemmTiling& from, int64_t GemmTiling::* field, int64_t total,
                          int64_t run = 1) {
  constexpr int64_t kReach = 3;
  Tilings tilings;
  for (int64_t count = 1, last = 0; count < 2 * total; count *= 2) {
    const int64_t size = std::min(rounded_up(parts(total, count), run), total);
    const bool is_near = size <= from.*field * kReach && size * kReach >= from.*field;
    if (std::exchange(last, size) != size && size != from.*field && is_near) {
      tilings.emplace_back(from).*field = size;
    }
  }
  return tilings;
}

Variation switching(bool GemmTiling::* flag) {
  return [flag](GemmTiling tiling) {
    tiling.*flag = !(tiling.*flag);
    return Tilings{tiling};
  };
}

std::vector<Variation> variations_of(const Node& node, const GemmShape& shape,
                                     const Machine& machine, bool has_weights) {
  std::vector<Variation> variations{
      [&](const GemmTiling& t) { return with_other_tiles(t, shape, machine); },
      [&](const GemmTiling& t) {
        return with_other_shares(t, &GemmTiling::block_tiles,
                                 parts(typical_length(shape.rows), t.tile_rows));
      },
  };
  // With the width of a panel, these two fix where each weight lies.
  if (!machine.has_common_layout) {
    variations.emplace_back([&](const GemmTiling& t) {
      return with_other_shares(t, &GemmTiling::depth_chunk, typical_length(shape.depth[0]),
                               shape.depth.size() == 1 ? kDepthRun : 1);
    });
    variations.emplace_back([&](const GemmTiling& t) {
      return with_other_shares(t, &GemmTiling::block_panels,
                               parts(typical_length(shape.columns), t.panel_columns()));
    });
  }
  variations.push_back(
      switching(has_weights ? &GemmTiling::prefetch_weights : &GemmTiling::pack_right));
  variations.push_back(switching(&GemmTiling::prefetch_results));
  if (node.op == Op::MatMul && shape.words == sdk::Words::None) {
    variations.push_back(switching(&GemmTiling::pack_left));
  }
  return variations;
}

// Each variation alone, and then all their combinations.
Tilings varied(const GemmTiling& standard, const std::vector<Variation>& variations) {
  Tilings singles;
  Tilings combinations{standard};
  for (const Variation& variation : variations) {
    std::ranges::copy(variation(standard), std::back_inserter(singles));
    for (const GemmTiling& tiling : Tilings(combinations)) {
      std::ranges::copy(variation(tiling), std::back_inserter(combinations));
    }
  }
  std::ranges::copy(combinations, std::back_inserter(singles));
  return singles;
}

bool multiplies_by_weights(const Graph& graph, const Node& product) {
  const Node* right = &graph[product.operands[1]];
  while (right->op == Op::Reshape || right->op == Op::Transpose || right->op == Op::Cast) {
    right = &graph[right->operands[0]];
  }
  return right->op == Op::Constant;
}

}  // namespace

sdk::Tuning tuning_for(sdk::Tuning::Purpose purpose, const Machine& machine,
                       const wire::BuildOptions& options) {
  return {purpose,
          fmt::format("{}, {}-bit vectors{}", machine.tune_cpu, 8 * machine.vector_bytes,
                      machine.has_common_layout ? ", common layout" : ""),
          options};
}

GemmTiling tuned_tiling(const Graph& graph, const Node& node, const GemmShape& shape,
                        const Machine& machine, sdk::Tuning& tuning) {
  using sdk::describe_sizes;
  const GemmTiling standard = choose_tiling(shape, machine);
  const bool has_weights = multiplies_by_weights(graph, node);
  const bool is_short = shape.words != sdk::Words::None && is_float(shape.dtype);
  const DType dtype = is_short ? sdk::source_dtype(graph, node.operands[0]) : shape.dtype;
  const std::string problem = fmt::format(
      "{} {} batch={} rows={} columns={} depth={} {}={}", name_of(node.op), info(dtype).name,
      describe_sizes({element_count(shape.batch)}), describe_sizes({shape.rows}),
      describe_sizes({shape.columns}), describe_sizes(shape.depth),
      has_weights ? "weights" : "right", info(sdk::source_dtype(graph, node.operands[1])).name);
  return tuning.choose(
      {graph, node, problem}, standard,
      [&] { return varied(standard, variations_of(node, shape, machine, has_weights)); },
      kTilingParameters);
}

int64_t tuned_winograd_tile(const Graph& graph, const Node& conv, const Machine& machine,
                            sdk::Tuning& tuning) {
  if (!suits_winograd(graph, conv)) return 0;
  if (machine.has_common_layout) return choose_winograd_tile(graph, conv, machine);
  const Shape& weights = graph[conv.operands[1]].type.shape;
  const std::string problem = fmt::format("winograd pixels={} channels={} filters={}",
                                          sdk::describe_sizes(sdk::leading(conv.type.shape, 1)),
                                          weights[2].constant(), weights[3].constant());
  return tuning.choose(
      {graph, conv, problem}, choose_winograd_tile(graph, conv, machine),
      [] { return Ints{4, 2, 0}; }, kWinogradParameters);
}

}  // namespace tenon::cpu
