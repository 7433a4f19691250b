#include "tenon/sdk/gpu/tuned_tilings.h"

#include <fmt/format.h>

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

constexpr auto kUnitGemmParameters = std::to_array<Parameter<UnitGemmTiling>>({
    {"rows", [](const UnitGemmTiling& t) { return t.rows; }},
    {"columns", [](const UnitGemmTiling& t) { return t.columns; }},
    {"subgroup_rows", [](const UnitGemmTiling& t) { return t.subgroup_rows; }},
    {"subgroup_columns", [](const UnitGemmTiling& t) { return t.subgroup_columns; }},
    {"depth", [](const UnitGemmTiling& t) { return t.depth; }},
    {"steps", [](const UnitGemmTiling& t) { return t.steps; }},
    {"stages", [](const UnitGemmTiling& t) { return t.stages; }},
});

constexpr auto kUnitAttentionParameters = std::to_array<Parameter<UnitAttentionTiling>>({
    {"queries", [](const UnitAttentionTiling& t) { return t.queries; }},
    {"subgroup_queries", [](const UnitAttentionTiling& t) { return t.subgroup_queries; }},
    {"keys", [](const UnitAttentionTiling& t) { return t.keys; }},
});

constexpr const char* kOnUnit = " on the matrix unit";

template <typename Tiling, size_t kCount>
Tiling choose_among(Tuning& tuning, const TuningSite& site, const std::vector<Tiling>& tilings,
                    const std::array<Parameter<Tiling>, kCount>& parameters) {
  return tuning.choose(site, tilings.at(0), [&] { return tilings; }, parameters);
}

}  // namespace

const TunedTilings::Gemms& TunedTilings::ranked(const GemmShape& shape) {
  const TensorType sizes{shape.dtype,
                         extended(shape.batch, {shape.rows, shape.columns, shape.depth})};
  const auto [entry, is_new] =
      gemms_.try_emplace(fmt::format("{} {} {} {}", to_string(sizes), info(shape.factors).name,
                                     static_cast<int>(shape.words), shape.is_decoded));
  Gemms& gemms = entry->second;
  if (is_new) gemms.on_unit = unit_gemm_tilings(shape, limits_);
  if (is_new && gemms.on_unit.empty()) gemms.plain = gemm_tilings(shape, limits_);
  return gemms;
}

const TunedTilings::Attentions& TunedTilings::ranked(const AttentionShape& shape) {
  const TensorType sizes{shape.factors, extended(shape.batch, {shape.queries, shape.keys,
                                                               shape.key_size, shape.value_size})};
  const auto [entry, is_new] = attentions_.try_emplace(to_string(sizes));
  Attentions& attentions = entry->second;
  if (is_new) attentions.on_unit = unit_attention_tilings(shape, limits_);
  if (is_new && attentions.on_unit.empty()) attentions.plain = attention_tilings(shape, limits_);
  return attentions;
}

TunedTilings::AnyGemm TunedTilings::fastest_by_estimate(const GemmShape& shape) {
  const auto& [on_unit, plain] = ranked(shape);
  if (!on_unit.empty()) return on_unit.front();
  return plain.empty() ? AnyGemm() : plain.front();
}

TunedTilings::AnyGemm TunedTilings::gemm(const Graph& graph, const Node& node,
                                         const GemmShape& shape) {
  const auto& [on_unit, plain] = ranked(shape);
  const std::string problem =
      fmt::format("{} {} batch={} rows={} columns={} depth={}", name_of(node.op),
                  shape.words == Words::None ? info(shape.factors).name : "words",
                  describe_sizes({element_count(shape.batch)}), describe_sizes({shape.rows}),
                  describe_sizes({shape.columns}), describe_sizes({shape.depth}));
  if (!on_unit.empty()) {
    return choose_among(tuning_, {graph, node, problem + kOnUnit}, on_unit, kUnitGemmParameters);
  }
  if (plain.empty()) return {};
  return choose_among(tuning_, {graph, node, problem}, plain, kGemmParameters);
}

bool TunedTilings::can_tile(const AttentionShape& shape) {
  const auto& [on_unit, plain] = ranked(shape);
  return !on_unit.empty() || !plain.empty();
}

std::variant<AttentionTiling, UnitAttentionTiling> TunedTilings::attention(
    const Graph& graph, const Node& node, const AttentionShape& shape) {
  const auto& [on_unit, plain] = ranked(shape);
  const std::string problem =
      fmt::format("attention {} batch={} queries={} keys={} key_size={} value_size={}",
                  info(on_unit.empty() ? shape.dtype : shape.factors).name,
                  describe_sizes({element_count(shape.batch)}), describe_sizes({shape.queries}),
                  describe_sizes({shape.keys}), describe_sizes({shape.key_size}),
                  describe_sizes({shape.value_size}));
  if (on_unit.empty()) {
    return choose_among(tuning_, {graph, node, problem}, plain, kAttentionParameters);
  }
  return choose_among(tuning_, {graph, node, problem + kOnUnit}, on_unit, kUnitAttentionParameters);
}

}  // namespace tenon::sdk::gpu
