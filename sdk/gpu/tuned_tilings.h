// The tiling that each product of a region gets: its record's, else the fastest by estimate.
#pragma once

#include <map>
#include <variant>

#include "tenon/sdk/gpu/unit_tiling.h"
#include "tenon/sdk/tuning.h"

namespace tenon::sdk::gpu {

// Fusion and the templates both ask, and a model repeats its shapes, so each shape's thousands of
// tilings are ranked once.
class TunedTilings {
 public:
  TunedTilings(const Limits& limits, Tuning& tuning) : limits_(limits), tuning_(tuning) {}

  // None for a product that is better done as a reduction.
  using AnyGemm = std::variant<std::monostate, GemmTiling, UnitGemmTiling>;
  AnyGemm gemm(const Graph& graph, const Node& node, const GemmShape& shape);
  // For a product that is not tuned.
  AnyGemm fastest_by_estimate(const GemmShape& shape);

  // If not, the decomposition must be used.
  bool can_tile(const AttentionShape& shape);
  std::variant<AttentionTiling, UnitAttentionTiling> attention(const Graph& graph, const Node& node,
                                                               const AttentionShape& shape);

 private:
  // The plain ones only if there is none for the matrix unit.
  template <typename Plain, typename OnUnit>
  struct Ranking {
    std::vector<OnUnit> on_unit;
    std::vector<Plain> plain;
  };
  using Gemms = Ranking<GemmTiling, UnitGemmTiling>;
  using Attentions = Ranking<AttentionTiling, UnitAttentionTiling>;

  const Gemms& ranked(const GemmShape& shape);
  const Attentions& ranked(const AttentionShape& shape);

  const Limits& limits_;
  Tuning& tuning_;
  // By the shapes, spelled out in full.
  std::map<std::string, Gemms> gemms_;
  std::map<std::string, Attentions> attentions_;
};

}  // namespace tenon::sdk::gpu
