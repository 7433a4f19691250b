// What models and samples run on while they are measured.
#pragma once

#include <map>
#include <string>

#include "tenon/ir/graph.h"

namespace tenon::tuning {

using Inputs = std::map<std::string, Tensor>;
// The sizes at which bounded dims are measured, by name. A dim that is absent is at its typical
// or largest size.
using DimSizes = std::map<std::string, int64_t>;

// Those that the shapes of `given` decide, and others with which the model takes them.
DimSizes dim_sizes_of(const Graph& graph, const Inputs& given);

// Each input of the graph: the given one, or else the same made-up one each time. Those are floats
// from -1 to 1, or zeros and ones, which are valid as masks and as indices.
Inputs complete_inputs(const Graph& graph, const Inputs& given, const DimSizes& sizes);

// The same graph with a further input for each dim, which binds it. A part of a model may have
// sizes such as batch * length, and no other way to tell the two apart.
Graph with_bound_dims(const Graph& graph);

}  // namespace tenon::tuning
