// Checks of what the IRs promise. A broken promise is an error that says where.
#pragma once

#include "tenon/ir/graph.h"
#include "tenon/ir/kernel.h"

namespace tenon {

void verify(const Graph& graph);
void verify(const Graph& graph, const Node& node);  // The node need not be in the graph yet.
void verify(const loop::Kernel& kernel);

}  // namespace tenon
