// What a Kernel node holds: loops that a user scheduled (te/schedule.h), in three forms.
#pragma once

#include <optional>
#include <vector>

#include "tenon/ir/graph.h"
#include "tenon/ir/kernel.h"

namespace tenon {

// The forms compute the same, but for rounding. Each has the same dims, and as its first buffers an
// Input for each operand of the node and then one Output, which it may read back.
struct CustomKernel {
  // Without the schedule. The evaluator runs this one, so comparing with it checks the schedule.
  loop::Kernel definition;
  loop::Kernel cpu;
  // Its workgroups lie along GroupX alone. There is none if `cpu` holds a Call.
  std::optional<loop::Kernel> gpu;
};

// The Calls of a Kernel node, which a target needs the functions for. None for any other node.
std::vector<loop::Call> calls_of(const Node& node);

// Checks each form, and that they agree in their dims and parameters.
void verify(const CustomKernel& kernel);

// The type rule of a Kernel node.
TensorType infer_kernel_type(const Graph& graph, const Node& node);

}  // namespace tenon
