// The tiling that each product of a region gets: its record's, else the fastest by estimate.
#pragma once

#include <map>
#include <optional>

#include "tenon/sdk/gpu/product_tiling.h"
#include "tenon/sdk/tuning.h"

namespace tenon::sdk::gpu {

// Fusion and the templates both ask, and a model repeats its shapes, so each shape's thousands of
// tilings are ranked once.
class TunedTilings {
 public:
  TunedTilings(const Limits& limits, Tuning& tuning) : limits_(limits), tuning_(tuning) {}

  // None for a product that is better done as a reduction.
  std::optional<GemmTiling> gemm(const Graph& graph, const Node& node, const GemmShape& shape);

  // If not, the decomposition must be used.
  bool can_tile(const AttentionShape& shape) { return !ranked(shape).empty(); }
  AttentionTiling attention(const Graph& graph, const Node& node, const AttentionShape& shape);

 private:
  const std::vector<GemmTiling>& ranked(const GemmShape& shape);
  const std::vector<AttentionTiling>& ranked(const AttentionShape& shape);

  const Limits& limits_;
  Tuning& tuning_;
  // By the shapes, spelled out in full.
  std::map<std::string, std::vector<GemmTiling>> gemms_;
  std::map<std::string, std::vector<AttentionTiling>> attentions_;
};

}  // namespace tenon::sdk::gpu
