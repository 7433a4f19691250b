// ONNX wants a graph's nodes in topological order, but tools that edit models often leave them not.
#pragma once

#include "model.h"

namespace tenon::onnx {

// Moves a node only to before the first that needs it. A cycle is left for the import to report.
void sort_nodes(GraphDef& graph);

}  // namespace tenon::onnx
