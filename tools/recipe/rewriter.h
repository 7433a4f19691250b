// Following a recipe.
#pragma once

#include "tenon/recipe/layers.h"
#include "tenon/recipe/recipe.h"

namespace tenon::recipe {

// A choice for each layer: the recipe's, or else only weights in the format `otherwise`. A choice
// that fits no layer is an error.
Recipe complete(const Graph& prepared, const std::vector<Layer>& layers, const Recipe& recipe,
                const std::string& otherwise, const driver::Environment& environment);

// `recipe` must be complete.
Graph apply(const Graph& prepared, const std::vector<Layer>& layers, const Recipe& recipe,
            const driver::Environment& environment);

// For comparing choices without a compile for each. The graph has one more input, of this name: an
// I32 for each layer, which is 0 to leave it in float, or else the number of one of its options.
inline constexpr std::string_view kSwitches = "tenon.switches";
Graph with_switches(const Graph& prepared, const std::vector<Layer>& layers,
                    const std::vector<std::vector<Choice>>& options,
                    const driver::Environment& environment);

}  // namespace tenon::recipe
