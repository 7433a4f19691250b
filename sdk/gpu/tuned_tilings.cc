#include "tenon/sdk/gpu/tuned_tilings.h"

#include <fmt/core.h>

#include <array>

#include "tenon/sdk/indices.h"

namespace tenon::sdk::gpu {
namespace {

constexpr auto kGemmParameters = std::to_array<Parameter<GemmTiling>>({
    {"rows", [](const GemmTiling& t) { return t.tile.rows; }},
    {"columns", [](const GemmTiling& t) { return t.tile.columns; }},
    {"thread_rows", [](const GemmTiling& t) { return t.tile.thread_rows; }},
    {"thread_columns", [](const GemmTiling& t) { return t.tile.thread_columns; }},
    {"slices", [](const GemmTiling& t) { return t.tile.slices; }},
    {"depth", [](const GemmTiling& t) { return t.depth; }},
    {"steps", [](const GemmTiling& t) { return t.steps; }},
});

// The result's tile follows from that of the scores.
constexpr auto kAttentionParameters = std::to_array<Parameter<AttentionTiling>>({
    {"queries", [](const AttentionTiling& t) { return t.scores.rows; }},
    {"keys", [](const AttentionTiling& t) { return t.scores.columns; }},
    {"thread_queries", [](const AttentionTiling& t) { return t.scores.thread_rows; }},
    {"thread_keys", [](const AttentionTiling& t) { return t.scores.thread_columns; }},
});

}  // namespace

const std::vector<GemmTiling>& TunedTilings::ranked(const GemmShape& shape) {
  const TensorType sizes{shape.dtype,
                         extended(shape.batch, {shape.rows, shape.columns, shape.depth})};
  const auto [entry, is_new] =
      gemms_.try_emplace(to_string(sizes) + std::string(info(shape.factors).name));
  if (is_new) entry->second = gemm_tilings(shape, limits_);
  return entry->second;
}

const std::vector<AttentionTiling>& TunedTilings::ranked(const AttentionShape& shape) {
  const TensorType sizes{shape.dtype, extended(shape.batch, {shape.queries, shape.keys,
                                                             shape.key_size, shape.value_size})};
  const auto [entry, is_new] = attentions_.try_emplace(to_string(sizes));
  if (is_new) entry->second = attention_tilings(shape, limits_);
  return entry->second;
}

std::optional<GemmTiling> TunedTilings::gemm(const Graph& graph, const Node& node,
                                             const GemmShape& shape) {
  const std::vector<GemmTiling>& tilings = ranked(shape);
  if (tilings.empty()) return std::nullopt;
  const std::string problem = fmt::format(
      "{} {} batch={} rows={} columns={} depth={}{}", name_of(node.op), info(shape.factors).name,
      describe_sizes({element_count(shape.batch)}), describe_sizes({shape.rows}),
      describe_sizes({shape.columns}), describe_sizes({shape.depth}),
      tilings[0].tile.has_fragments ? " in fragments" : "");
  return tuning_.choose(
      {graph, node, problem}, tilings[0], [&] { return tilings; }, kGemmParameters);
}

AttentionTiling TunedTilings::attention(const Graph& graph, const Node& node,
                                        const AttentionShape& shape) {
  const std::vector<AttentionTiling>& tilings = ranked(shape);
  const std::string problem =
      fmt::format("attention {} batch={} queries={} keys={} key_size={} value_size={}",
                  info(shape.dtype).name, describe_sizes({element_count(shape.batch)}),
                  describe_sizes({shape.queries}), describe_sizes({shape.keys}),
                  describe_sizes({shape.key_size}), describe_sizes({shape.value_size}));
  return tuning_.choose(
      {graph, node, problem}, tilings.at(0), [&] { return tilings; }, kAttentionParameters);
}

}  // namespace tenon::sdk::gpu
