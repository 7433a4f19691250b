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

Value conv_of_planes(Value value) {
  if (value.op() != Op::Conv || value.rank() != 5 || value.node().integer("groups") != 1)
    return value;
  const Sliding whole = sliding_of(value.graph(), value.node());
  const Value x = pad(value.operand(0), scalar_like(value, 0.0), {0, whole.low[0], 0, 0, 0},
                      {0, whole.high[0], 0, 0, 0});
  Shape shape = x.shape();
  shape[1] = value.shape()[1];
  std::vector<Value> planes;
  for (int64_t tap = 0; tap < whole.sizes[0]; ++tap) {
    planes.push_back(
        slice(x, {0, tap * whole.dilations[0], 0, 0, 0}, shape, {1, whole.strides[0], 1, 1, 1}));
  }
  const Dim channels = shape[4] * whole.sizes[0];
  const Value images =
      reshape(concat(planes, 4), {shape[0] * shape[1], shape[2], shape[3], channels});
  const Value weights = reshape(transpose(value.operand(1), {1, 2, 0, 3, 4}),
                                {whole.sizes[1], whole.sizes[2], channels, value.shape()[4]});
  const auto rest = [](const auto& all) { return std::vector(all.begin() + 1, all.end()); };
  const Sliding sliding{rest(whole.sizes), rest(whole.strides), rest(whole.dilations),
                        rest(whole.low), rest(whole.high)};
  return reshape(conv(images, weights, sliding, 1), value.shape());
}

PhasedConv conv_of_phases(Value value) {
  const Sliding sliding = sliding_of(value.graph(), value.node());
  const Value x = value.operand(0);
  const Shape& shape = value.shape();
  const auto [down, across] = std::pair(sliding.dilations[0], sliding.dilations[1]);
  const Dim rows = ceil_div(shape[1], down);
  const Dim columns = ceil_div(shape[2], across);
  const Dim height = rows + (sliding.sizes[0] - 1);
  const Dim width = columns + (sliding.sizes[1] - 1);
  const Value padded =
      pad(x, scalar_like(x, 0.0), {0, sliding.low[0], sliding.low[1], 0},
          {0, sliding.high[0] + mod(-shape[1], down), sliding.high[1] + mod(-shape[2], across), 0});
  const Value split = reshape(padded, {shape[0], height, down, width, across, x.shape()[3]});
  const Value images = reshape(transpose(split, {0, 2, 4, 1, 3, 5}),
                               {shape[0] * down * across, height, width, x.shape()[3]});
  const Value phases =
      conv(images, value.operand(1), {sliding.sizes, {1, 1}, {1, 1}, {0, 0}, {0, 0}},
           value.node().integer("groups"));
  const Value apart = reshape(phases, {shape[0], down, across, rows, columns, shape[3]});
  const Value whole = reshape(transpose(apart, {0, 3, 1, 4, 2, 5}),
                              {shape[0], rows * down, columns * across, shape[3]});
  return {phases, slice(whole, Shape(4), shape, Ints(4, 1))};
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
