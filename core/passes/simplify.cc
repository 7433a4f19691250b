#include <algorithm>

#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/ir/semantics.h"
#include "tenon/passes/match.h"
#include "tenon/passes/passes.h"
#include "tenon/passes/simplify_rules.h"

namespace tenon {
namespace {

// One rule often uncovers another. The limit keeps the pass linear on deeply nested movement.
constexpr int kMaxRulesPerNode = 8;

bool is_empty(Value value) { return element_count(value.shape()) == 0; }

Value filled_like(Value value, Scalar element) {
  return broadcast(scalar_like(value, element), value.shape());
}

// An empty tensor depends on nothing.
Value simplify_empty(Value value) {
  const Value source = value.op() == Op::Broadcast ? value.operand(0) : value;
  return source.op() == Op::Constant ? value : filled_like(value, 0.0);
}

Value simplify_reduction(Value value) {
  const Value x = value.operand(0);
  if (value.op() == Op::MatMul) return is_empty(x) ? filled_like(value, 0.0) : value;
  if (is_empty(x)) return filled_like(value, identity_of(combiner_of(value.op()), value.dtype()));
  return x.shape() == value.shape() ? x : value;
}

// For a Conv or SumPool, which pad with zeros themselves.
Value absorb_zero_padding(Value value) {
  const Value padded = value.operand(0);
  if (padded.op() != Op::Pad || !is_uniformly(padded.operand(1), 0) ||
      padded.node().dims("interior") != Shape(padded.rank())) {
    return value;
  }
  Node node = value.node();
  node.operands[0] = padded.operand(0).id();
  for (const char* side : {"low", "high"}) {
    const Shape& extra = padded.node().dims(side);
    if (extra.front() != 0 || extra.back() != 0) return value;
    Shape& padding = node.attributes[side];
    for (size_t i = 0; i < padding.size(); ++i) padding[i] = padding[i] + extra[i + 1];
  }
  return value.graph().add(std::move(node));
}

Value apply_a_rule(Value value) {
  if (value.op() == Op::Input) return value;
  if (is_empty(value)) return simplify_empty(value);
  if (value.op() == Op::Conv || value.op() == Op::SumPool) return absorb_zero_padding(value);
  switch (class_of(value.op())) {
    case OpClass::Elementwise: return simplify_elementwise(value);
    case OpClass::Movement: return simplify_movement(value);
    case OpClass::Reduction: return simplify_reduction(value);
    default: return value;
  }
}

}  // namespace

Graph simplify(const Graph& graph) {
  return rewrite(graph, [](Value value, NodeId) {
    for (int step = 0; step < kMaxRulesPerNode; ++step) {
      const Value simpler = apply_a_rule(value);
      if (simpler == value) break;
      value = simpler;
    }
    return value;
  });
}

}  // namespace tenon
