#include <algorithm>

#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/passes/axes.h"
#include "tenon/passes/layout_plan.h"
#include "tenon/passes/passes.h"

namespace tenon {
namespace {

// transpose(x, order), merged with a transpose that x is. A lower rank is made up first.
Value in_order(Value x, const Ints& order) {
  if (x.rank() == 0) return x;
  x = reshape(x, with_rank(x.shape(), std::ssize(order)));
  if (x.op() != Op::Transpose) return transpose(x, order);
  return transpose(x.operand(0), permute(x.node().ints("permutation"), order));
}

// Restates a node's attributes for operands whose axes are in `order`.
void permute_attributes(Node& node, const Ints& order) {
  if (node.op == Op::Gelu) return;
  for (auto& [name, dims] : node.attributes) {
    if (node.op == Op::Slice || node.op == Op::Pad) {
      dims = permute(dims, order);
    } else {
      Ints axes = permute(inverse_permutation(order), to_ints(dims));
      std::ranges::sort(axes);
      dims = to_dims(axes);
    }
  }
}

Value compute_in_layout(Value value, const Layout& layout) {
  Node node = value.node();
  node.type.shape = permute(node.type.shape, layout.result);
  if (node.op == Op::Transpose || node.op == Op::Reshape) {
    return reshape(in_order(value.operand(0), layout.operands), node.type.shape);
  }
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (follows_layout(node, i))
      node.operands[i] = in_order(value.operand(i), layout.operands).id();
  }
  permute_attributes(node, layout.operands);
  return value.graph().add(std::move(node));
}

}  // namespace

Graph sink_transposes(const Graph& graph) {
  const std::vector<std::optional<Layout>> layouts = plan_layouts(graph);
  return rewrite(graph, [&](Value value, NodeId original) {
    const std::optional<Layout>& layout = layouts[original];
    if (!layout) return value;
    return transpose(compute_in_layout(value, *layout), inverse_permutation(layout->result));
  });
}

}  // namespace tenon
