#include "tenon/sdk/canonical_forms.h"

#include "tenon/ir/ops.h"

namespace tenon::sdk {
namespace {

Value as_matrix(Value x) {
  return reshape(x, {element_count(std::span(x.shape()).first(x.rank() - 1)), x.shape().back()});
}

}  // namespace

Value pointwise_conv_as_matmul(Value value) {
  if (value.op() != Op::Conv || value.node().integer("groups") != 1) return value;
  const Sliding sliding = sliding_of(value.graph(), value.node());
  const Ints ones(sliding.sizes.size(), 1);
  const Shape zeros(ones.size());
  if (sliding.sizes != ones || sliding.strides != ones || sliding.low != zeros ||
      sliding.high != zeros) {
    return value;
  }
  const Value pixels = as_matrix(value.operand(0));
  return reshape(matmul(pixels, as_matrix(value.operand(1))), value.shape());
}

Value merge_batch_into_rows(Value value) {
  if (value.op() != Op::MatMul || value.rank() == 2) return value;
  const Value right = value.operand(1);
  if (element_count(std::span(right.shape()).first(right.rank() - 2)) != 1) return value;
  const Value rows = as_matrix(value.operand(0));
  return reshape(matmul(rows, as_matrix(right)), value.shape());
}

bool is_depthwise(const Graph& graph, const Node& node) {
  return node.op == Op::Conv && node.integer("groups") > 1 &&
         second_last(graph[node.operands[1]].type.shape) == 1;
}

}  // namespace tenon::sdk
