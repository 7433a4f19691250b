#include "tenon/ir/decompose.h"

#include <cmath>
#include <numbers>

#include "tenon/abi/error.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/ordering.h"
#include "tenon/ir/rewrite.h"

namespace tenon {
namespace {

// For each group, a matrix of patches times a matrix of filters.
Value decompose_conv(Value conv) {
  const Sliding sliding = sliding_of(conv.graph(), conv.node());
  const Value weights = conv.operand(1);
  const int64_t groups = conv.node().integer("groups");
  const Dim pixels = element_count(std::span(conv.shape()).first(conv.rank() - 1));
  const Dim taps = element_count(to_dims(sliding.sizes));
  const Dim channels = second_last(weights.shape());
  const Dim filters = floor_div(weights.shape().back(), groups);

  Value patches = reshape(windows(conv.operand(0), sliding, 0.0), {pixels, taps, groups, channels});
  patches = reshape(transpose(patches, {2, 0, 1, 3}), {groups, pixels, taps * channels});
  const Value matrix = transpose(reshape(weights, {taps * channels, groups, filters}), {1, 0, 2});
  return reshape(transpose(matmul(patches, matrix), {1, 0, 2}), conv.shape());
}

Value decompose_pool(Value pool) {
  const Sliding sliding = sliding_of(pool.graph(), pool.node());
  const bool is_max = pool.op() == Op::MaxPool;
  const Value taps = windows(pool.operand(0), sliding, is_max ? lowest(pool.dtype()) : 0.0);
  Ints axes = identity_permutation(std::ssize(sliding.sizes));
  for (int64_t& axis : axes) axis += pool.rank() - 1;
  return reshape(reduce(is_max ? Op::ReduceMax : Op::ReduceSum, taps, axes), pool.shape());
}

Value decompose_softmax(Value x, int64_t axis) {
  const Value exponential = operation(Op::Exp, {x - reduce(Op::ReduceMax, x, {axis})});
  return exponential / reduce(Op::ReduceSum, exponential, {axis});
}

Value decompose_layer_norm(Value x, Value epsilon) {
  const Ints last{x.rank() - 1};
  const Value centred = x - mean(x, last);
  return centred / operation(Op::Sqrt, {mean(centred * centred, last) + epsilon});
}

Value decompose_gelu(Value x, bool approximate) {
  const Value half = x * 0.5;
  if (!approximate) return half * (operation(Op::Erf, {x * (1 / std::numbers::sqrt2)}) + 1.0);
  const double scale = std::sqrt(2 / std::numbers::pi);
  return half * (operation(Op::Tanh, {x * (x * x * (0.044715 * scale) + scale)}) + 1.0);
}

Value decompose_attention(Value attention) {
  Value scores =
      matmul(attention.operand(0), transpose_matrix(attention.operand(1))) * attention.operand(3);
  if (attention.node().operands.size() == 5) scores = scores + attention.operand(4);
  return matmul(softmax(scores, scores.rank() - 1), attention.operand(2));
}

}  // namespace

Value decompose(Value composite) {
  if (composite.op() == Op::Composite) return Decomposer()(composite);
  const Value x = composite.operand(0);
  if (is_short_float(composite.dtype()) && !takes_short_floats(composite.op())) {
    return cast(decompose(with_wide_arithmetic(composite).operand(0)), composite.dtype());
  }
  switch (composite.op()) {
    case Op::Conv: return decompose_conv(composite);
    case Op::MaxPool:
    case Op::SumPool: return decompose_pool(composite);
    case Op::Softmax: return decompose_softmax(x, composite.node().integer("axis"));
    case Op::LayerNorm: return decompose_layer_norm(x, composite.operand(1));
    case Op::Gelu: return decompose_gelu(x, composite.node().integer("approximate") != 0);
    case Op::Attention: return decompose_attention(composite);
    case Op::RunningSum:
    case Op::RunningProduct: return decompose_running_total(composite);
    case Op::ArgSort: return decompose_arg_sort(composite);
    case Op::Scatter:
    case Op::ScatterSum:
    case Op::ScatterProduct:
    case Op::ScatterMin:
    case Op::ScatterMax: return decompose_scatter(composite);
    case Op::UpdateSlice: return decompose_update_slice(composite);
    default: bug("{} is not a composite", name_of(composite.op()));
  }
}

Value Decomposer::operator()(Value composite) {
  if (composite.op() != Op::Composite) return decompose(composite);
  const Graph& body = composite.node().composite->body;
  const NodeId result = body.outputs()[composite.node().integer("result")].node;
  std::map<NodeId, Value>& copies = copies_[use_of(composite.node())];
  for (size_t i = 0; i < body.inputs().size(); ++i) {
    copies[body.inputs()[i].node] = composite.operand(i);
  }
  std::set<NodeId> needed{result};
  for (NodeId id = result + 1; id-- > 0;) {
    if (needed.contains(id)) needed.insert(body[id].operands.begin(), body[id].operands.end());
  }
  for (const NodeId id : needed) {
    if (copies.contains(id)) continue;
    Node node = body[id];
    node.origin = composite.node().origin;
    for (NodeId& operand : node.operands) operand = copies.at(operand).id();
    copies[id] = composite.graph().add(std::move(node));
  }
  return copies.at(result);
}

Graph decompose_all(const Graph& graph, const std::function<bool(Value)>& keep) {
  bool changed = false;
  Decomposer decomposer;
  Graph result = rewrite(graph, [&](Value value, NodeId) {
    if (class_of(value.op()) != OpClass::Composite || keep(value)) return value;
    changed = true;
    return decomposer(value);
  });
  if (changed) return decompose_all(result, keep);
  return result;
}

Graph inline_composites(Graph graph, const std::function<bool(Value)>& keep) {
  if (version_of(graph) < version_of(Op::Composite)) return graph;
  return decompose_all(graph,
                       [&](Value value) { return value.op() != Op::Composite || keep(value); });
}

}  // namespace tenon
